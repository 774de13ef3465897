"""What the programs are made of.

In a template, `$int` is any expression of that type, and `@int` one of the variables that hold that type. A line that
is only `$body`, `$loop_body` or `$yields` becomes some statements. `$shared` lets a function assign the variables.
"""

VARIABLES = {
    "int": ["a", "b"],
    "float": ["r"],
    "bool": ["flag"],
    "str": ["s", "t"],
    "list": ["xs", "ys"],
    "words": ["ws"],
    "tuple": ["pair"],
    "dict": ["d", "e"],
    "set": ["u"],
    "value": ["v"],
}

# The other variables, which are not printed: an iterator, a function of one number, and two objects.
PRELUDE = """\
import contextlib, copy, functools, itertools
from collections import defaultdict, namedtuple
from dataclasses import dataclass
class Fault(ValueError): pass
class Box:
    step = 1
    def __init__(self, n):
        self.n = n
        self.items = [n]
    def get(self, x=0): return self.n + x * self.step
    def bump(self):
        self.n += self.step
        return self.n
    @property
    def twice(self): return 2 * self.n
"""
START = """\
a, b, r, flag, s, t, v = 3, -2, 1.5, True, "CBR", "conv_1.w", None
xs, ys, ws, pair, d, e, u = [3, 1, 2], [5, 0, 5, -1], ["b", "a", "cd"], (4, 7), {"a": 1, "b": 2}, {}, {1, 2}
it, f, box, other = iter([7, 8, 9, 10]), lambda x: x + 1, Box(1), Box(2)"""
HIDDEN = ["it", "f", "box", "other"]
ALSO_PRINTED = ["box.n", "box.items", "other.n"]


def rows(text):
    """The templates of a table where each ends at a bar with two spaces on either side, or with its line."""
    return [part.strip() for line in text.strip().splitlines() for part in line.split("  |  ")]


ATOMS = {
    "int": rows("@int  |  @int  |  0  |  1  |  2  |  3  |  (-1)  |  (-3)  |  5  |  12  |  box.n"),
    "index": rows("0  |  1  |  2  |  -1  |  -2  |  3"),
    "bound": ["", "", "0", "1", "2", "-1", "-2", "7", "@int"],
    "stride": ["", "1", "2", "-1", "-2"],
    "float": rows("@float  |  0.5  |  (-2.25)  |  0.1  |  3.0"),
    "bool": rows("@bool  |  True  |  False"),
    "str": rows("""@str  |  @str  |  ""  |  "a"  |  "CRC"  |  "a,b,,c"  |  " x y "  |  "12"  |  "né"  |  "b" """),
    "key": rows(""" "a"  |  "b"  |  "c"  |  "."  |  ","  |  "C"  |  @str"""),
    "list": rows("@list  |  @list  |  []  |  [1, 2, 3, 4, 5]  |  box.items"),
    "words": rows("""@words  |  ["x", "", "Yz"]"""),
    "tuple": rows("@tuple  |  (1, 2)"),
    "dict": rows("""@dict  |  @dict  |  {"b": 5, "c": 6}"""),
    "set": rows("@set  |  {2, 3, 2}"),
    "value": rows("@value  |  None  |  @list  |  @str  |  @int"),
    "iter": rows("it  |  @list  |  @tuple  |  range(3)"),
    "error": rows("ValueError  |  KeyError  |  IndexError  |  Fault  |  ZeroDivisionError"),
    "caught": rows("""
        ValueError  |  KeyError  |  LookupError  |  Exception  |  Fault  |  ArithmeticError
        (IndexError, ValueError)  |  StopIteration  |  AssertionError
    """),
    "type": rows(
        "int  |  str  |  list  |  tuple  |  (list, tuple)  |  dict  |  bool  |  float  |  type(None)  |  object"
    ),
    "order": rows("<  |  <=  |  >  |  >=  |  ==  |  !="),
    # The interpreter shortens the loops over the last of these.
    "count": ["0", "1", "2", "2", "3", "3", "4", "5", "8", "20"],
}

EXPRESSIONS = {
    "int": rows("""
        ($int + $int)  |  ($int - $int)  |  ($int * $int)  |  ($int // $int)  |  ($int % $int)  |  (-$int)  |  (~$int)
        ($int ** 2)  |  ($int << 2)  |  ($int >> 1)  |  ($int & $int)  |  ($int ^ $int)  |  abs($int)  |  int($float)
        len($list)  |  len($str)  |  len($dict)  |  len($set)  |  $list[$index]  |  $tuple[$index]  |  $dict[$key]
        $dict.get($key, $int)  |  @dict.pop($key, $int)  |  @dict.setdefault($key, $int)  |  @list.pop()
        @list.pop($index)  |  $list.index($int)  |  $list.count($int)  |  sum($iter)  |  max($iter)  |  min($int, $int)
        max($iter, default=$int)  |  min($iter, key=lambda x: -x)  |  $str.find($key)  |  $str.count($key)
        $str.index($key)  |  $str.rfind($key)  |  int($str)  |  ($int if $bool else $int)  |  ($int or $int)
        ($int and $int)  |  next(it)  |  next(it, $int)  |  next(iter($iter), $int)  |  f($int)  |  box.get($int)
        box.bump()  |  other.twice  |  getattr(box, "n")  |  getattr(box, "absent", $int)  |  ($bool + $int)
        (lambda x, y=$int: x - y)($int)  |  (lambda *all, **named: len(all) + len(named))(*$iter, **$dict)
        functools.reduce(lambda x, y: x * 2 + y, $iter, $int)  |  functools.partial(max, $int)($int)
    """),
    "float": rows("""
        ($float + $int)  |  ($float * $float)  |  ($int / $int)  |  ($float // $float)  |  ($float % $float)
        float($int)  |  abs($float)  |  ($int ** -1)  |  max($float, $float)
    """),
    "bool": rows("""
        ($int $order $int)  |  ($int $order $int $order $int)  |  ($str $order $str)  |  ($list $order $list)
        ($tuple $order $tuple)  |  ($float $order $int)  |  ($dict == $dict)  |  ($set == $set)  |  ($value == $value)
        ($int in $iter)  |  ($int not in $set)  |  ($key in $dict)  |  ($str in $str)  |  ($str in $words)
        ($value is None)  |  (@list is @list)  |  (not $value)  |  bool($value)  |  ($bool and $bool)
        ($bool or $bool)  |  isinstance($value, $type)  |  (type($value) is $type)  |  any(x > $int for x in $iter)
        all($iter)  |  $str.startswith($key)  |  $str.endswith(($key, $key))  |  $str.isdigit()  |  $str.isupper()
        $str.isalpha()  |  hasattr(box, $key)  |  (box == other)  |  (box in [other])  |  issubclass($error, $caught)
    """),
    "str": rows("""
        ($str + $str)  |  ($str * $index)  |  $str[$index]  |  $str[$bound:$bound]  |  $str[$bound:$bound:$stride]
        $str.lower()  |  $str.upper()  |  $str.capitalize()  |  $str.strip()  |  $str.lstrip($key)  |  $str.rstrip($key)
        $str.replace($key, $str)  |  $str.removeprefix($key)  |  $str.removesuffix($key)  |  $key.join($words)
        $key.join(str(x) for x in $iter)  |  "".join(reversed($str))  |  $words[$index]  |  str($value)  |  repr($str)
        f"{@int}_{@str}"  |  f"l{@int:02d}"  |  f"{@str!r}{{"  |  f"{@value}"  |  f"{@int=}"  |  f"{@str:>5}"
        "{}-{}".format($int, $str)  |  "{1}{0:3d}{{}}{n}".format($int, $str, n=$bool)  |  ("%s:%d%%" % ($str, $int))
        ("%03d" % $int)  |  ("%r" % $str)  |  ("%s" % $list)  |  max($words, key=len)  |  $str.partition($key)[$index]
        $str.rpartition($key)[$index]  |  ($str or $str)  |  type(box).__name__
    """),
    "list": rows("""
        [$int, $int]  |  [*$iter, $int]  |  ($list + $list)  |  ($list * $index)  |  $list[$bound:$bound]
        $list[$bound:$bound:$stride]  |  list($iter)  |  list($iter)  |  sorted($iter)  |  sorted($set)  |  $list.copy()
        sorted($iter, key=lambda x: x % 3, reverse=$bool)  |  [x + $int for x in $iter]
        [x for x in $iter if x > $int]
        [x * y for x in $iter for y in $iter]  |  [len(w) for w in $words]  |  [(b := x) for x in $tuple]
        [g() for g in [lambda: x for x in $iter]]  |  [g() for g in [lambda x=x: x for x in $iter]]  |  copy.copy($list)
        ($list or $list)  |  list($set)
    """),
    "words": rows("""
        $str.split($key)  |  $str.split()  |  $str.split($key, 1)  |  $str.rsplit($key, 1)  |  list($str)
        list($dict)
        list($dict.keys())  |  sorted($words)  |  [c.lower() for c in $str]  |  [k for k, x in $dict.items() if x]
        [$str, *$words]  |  [c * n for n, c in enumerate($str)]  |  sorted(set($str))
    """),
    "tuple": rows("""
        ($int, $int)  |  ($int,)  |  tuple($iter)  |  ($tuple + $tuple)  |  $tuple[$bound:$bound]  |  divmod($int, $int)
        (*$tuple, $int)
    """),
    "dict": rows("""
        {$key: $int, $key: $int}  |  {**$dict, $key: $int}  |  dict($dict, z=$int)  |  dict(zip($words, $iter))
        {w: len(w) for w in $words}  |  $dict.copy()  |  ($dict | $dict)  |  dict(sorted($dict.items()))
        copy.deepcopy($dict)
    """),
    "set": rows("""
        {$int, $int}  |  set($iter)  |  {x % 3 for x in $iter}  |  ($set | $set)  |  ($set & $set)  |  ($set - $set)
        ($set ^ $set)  |  $set.union($iter)
    """),
    "value": rows("""
        $int  |  $str  |  $list  |  $tuple  |  $dict  |  $bool  |  $float  |  $dict.get($key)  |  [$value, $value]
        list(enumerate($iter, $int))  |  list(zip($iter, $str))  |  list($dict.items())  |  ($value or $value)
        list(itertools.product($tuple, $tuple))  |  list(zip(*[$tuple, $list]))  |  @dict.popitem()
    """),
    "iter": rows("""
        $list  |  $tuple  |  range($count)  |  range($int, $int)  |  range($count, 0, -2)  |  reversed($list)
        $dict.values()  |  (x * 2 for x in $iter)  |  (x + $int for x in $iter if x != $int)  |  map(f, $iter)
        (x + y for x in $iter for y in range(2))  |  filter(None, $iter)  |  (x * y for x, y in zip($iter, $iter))
        (n + x for n, x in enumerate($iter))  |  itertools.chain($iter, $iter)  |  itertools.islice($iter, 2)
    """),
}

SIMPLE = rows("""
    @int = $int  |  @int = $int  |  @float = $float  |  @bool = $bool  |  @bool = $bool  |  @str = $str  |  @str = $str
    @list = $list  |  @list = $list  |  @words = $words  |  @tuple = $tuple  |  @dict = $dict  |  @set = $set
    @value = $value  |  it = iter($iter)  |  @int += $int  |  @int -= $int  |  @str += $str  |  @list += $tuple
    @list *= $index  |  @tuple += $tuple  |  @set |= $set  |  @set -= $set  |  @dict |= $dict  |  a, b = $int, $int
    a, b = $iter  |  a, *@list = $iter  |  *@list, a, b = $iter  |  s, t = $words  |  @list = @list = $list
    @list[$index] = $int  |  @list[$index] += $int  |  @list[$bound:$bound] = $list  |  @list[::2] = $tuple
    del @list[$index]  |  del @list[$bound:$bound]  |  del @list[$bound:$bound:$stride]  |  del @list[:]
    @list.append($int)  |  @list.extend($list)  |  @list.insert($int, $int)  |  @list.remove($int)  |  @list.reverse()
    @list.sort()  |  @list.sort(reverse=True)  |  @list.clear()  |  @words.append($str)  |  @dict[$key] = $int
    @dict[$key] += $int  |  del @dict[$key]  |  @dict.update($dict)  |  @dict.update(c=$int)  |  @dict.clear()
    @set.add($int)  |  @set.discard($int)  |  @set.remove($int)  |  @set.update($list)  |  box.n = $int
    box.n += $int  |  box.items.append($int)  |  box.items = $list  |  setattr(box, "n", $int)  |  Box.step = $int
    box = Box($int)  |  other = box  |  other = copy.copy(box)  |  other = copy.deepcopy(box)  |  f = box.get
    f = lambda x: x * $int  |  f = lambda x, k=$int: x - k  |  assert $bool
""")

# What a loop's body may also do. The loop's variable is `i`.
IN_LOOP = rows("""
    @int += i  |  @list.append(i)  |  @dict[str(i)] = i  |  box.n += i  |  @set.add(i)  |  if i == $int: break
    if i % 2: continue  |  if i > $int: @int = i  |  if $bool: break  |  if i == $int: box.bump()
    if i == $int: del @list[:1]
""")


def blocks(text):
    """The templates of a table in which blank lines separate them."""
    return text.strip().split("\n\n")


COMPOUND = blocks("""
if $bool:
    $body

if $value:
    $body
elif $bool:
    $body
else:
    $body

for i in $iter:
    $loop_body

for i in range($count):
    $loop_body
else:
    $body

for i, c in enumerate($str):
    $loop_body
    if c in "Ca,": @str += c

for k, i in list($dict.items()):
    $loop_body
    @words.append(k)

i = 0
while i < $count:
    i += 1
    $loop_body

i = $int
while True:
    i += 1
    if i > 3: break
    $loop_body

while @list:
    @int += xs.pop() + ys.pop()

try:
    $body
except $caught:
    $body

try:
    $body
    if $bool: raise $error("no")
    $body
except $caught:
    $body
except $caught as error:
    $body
else:
    $body
finally:
    $body

try:
    try:
        $body
        raise $error
    except $caught:
        $body
        raise
    finally:
        $body
except $caught:
    $body

with contextlib.suppress($caught):
    $body
    if $bool: raise $error
    $body
""")

# The form in which a statement that raises is tried again.
CAUGHT = """\
try:
    $body
except $caught:
    a = 41
except Exception:
    a = 42"""

YIELDS = blocks("""
yield $int

yield $int

yield from $iter

for i in $iter:
    yield i + $int

for i in range($count):
    $loop_body
    yield i

i = 0
while i < $count:
    yield i
    i += 1

if $bool:
    yield $int
else:
    return

$body
yield $int
""")

# These stand only at the top level of a program.
DEFINITIONS = blocks("""
def f(x, y=$int, *rest, z=$int):
    $shared
    $body
    if x > $int: return y
    return x + z + len(rest)
@int = f($int)

def f(x):
    $shared
    try:
        $body
        return $int
    except $caught:
        return x
    finally:
        $body
@int = f($int)

def f(x):
    for y in $iter:
        if y > x: return y
    return -1
@int = f($int)

def f(x, seen=[]):
    seen.append(x)
    return sum(seen)
@int = f($int) + f($int)

def f(x):
    return 1 if x < 2 or x > 6 else x * f(x - 1)
@int = f($int)

def f(x):
    xs.append(x)
    return f(x - 1) if 0 < x < 6 else x
@int = f($int)

def counter(total):
    def add(x):
        nonlocal total
        total += x
        return total
    return add
f = counter($int)
@int = f($int) + f($int) + counter(0)(1)

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        ys.append(len(args))
        return function(*args, **kwargs) + $int
    return wrapper
@logged
def f(x): return x * $int
@int = f(x=$int)

def spread(first, second=$int, *rest, c=$int, **named):
    return [first, second, rest, c, named]
@value = spread(*$iter, **$dict)

def produce():
    $shared
    $yields
    $yields
it = produce()
@int = next(it, $int)

def produce():
    $shared
    $yields
    $yields
for i in produce():
    $loop_body

def produce():
    $shared
    $yields
@value = list(zip(produce(), $iter))

class Derived(Box):
    step = $int
    def __init__(self, n, more=$int):
        super().__init__(n + more)
    def get(self, x=0):
        return super().get(x) + $int
box = Derived($int)

class Left(Box):
    def get(self, x=0): return 2 * super().get(x)
class Right(Box):
    step = $int
    def get(self, x=0): return $int + super().get(x)
class Both(Left, Right):
    @classmethod
    def make(cls, n): return cls(n + cls.step)
    @staticmethod
    def half(n): return n // 2
box = Both.make(Both.half($int))
@int = box.get($int)

class Valued(Box):
    def __eq__(self, other): return self.n == other.n
    def __lt__(self, other): return self.n < other.n
    def __add__(self, x): return Valued(self.n + x)
    def __neg__(self): return Valued(-self.n)
    def __call__(self, x): return self.n - x
box, other = Valued($int) + $int, -Valued($int)
f, @bool = box, (box < other) == (box != other)

class Holder(Box):
    def __len__(self): return len(self.items)
    def __getitem__(self, at): return self.items[at] + 1
    def __setitem__(self, at, x): self.items[at] = x * 2
    def __contains__(self, x): return x > self.n
    def __iter__(self):
        for x in self.items: yield x + self.n
box = Holder($int)
box[0] = $int
@value = [len(box), box[$index], $int in box, list(box), bool(box)]

class Guard:
    def __enter__(self):
        xs.append(1)
        return $int
    def __exit__(self, kind, error, trace):
        xs.append(0 if kind is None else 2)
        return $bool
with Guard() as @int:
    $body
    if $bool: raise $error
    $body

@contextlib.contextmanager
def managed(x):
    xs.append(x)
    try:
        yield x + 1
    except $caught:
        xs.append(-1)
    finally:
        xs.append(-2)
with managed($int) as @int:
    $body
    if $bool: raise $error

@dataclass
class Point:
    x: int
    y: int = $int
Named = namedtuple("Named", "x y")
@value = [Point($int).y, Point(y=$int, x=$int).x, Named($int, y=$int)[1], Named(*divmod($int, 2)).x]

groups = defaultdict(list)
for i in $iter:
    groups[i % 2].append(i)
@value = dict(groups)

keys = d.keys()
d[$key] = $int
@words = list(keys)
""")
