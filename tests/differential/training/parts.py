"""The pieces that programs are made of. Each is right as it stands, and may have faulty twins.

`<<right|TV501 wrong|TV501 also wrong>>` is a place at which one fault can be put. Whether the wrong text does any harm
in a given program is for PyTorch to say.
"""

# What the constructor makes, and how `forward` uses it on `h`.
MEMBERS = [
    (
        "self.@ = <<nn.ModuleList([nn.Linear(6, 6) for _ in range(2)])|TV502 [nn.Linear(6, 6) for _ in range(2)]>>",
        "for layer in self.@:\n    h = torch.tanh(layer(h))",
    ),
    (
        "self.@ = <<nn.ModuleList()|TV502 []>>\nfor _ in range(2):\n    self.@.append(nn.Linear(6, 6))",
        "for i in range(len(self.@)):\n    h = h + self.@[i](h)",
    ),
    (
        "self.@ = <<nn.ModuleDict({'a': nn.Linear(6, 6)})|TV502 {'a': nn.Linear(6, 6)}>>",
        "h = self.@['a'](h)",
    ),
    (
        "self.@ = <<nn.ParameterList([nn.Parameter(torch.rand(6))])|TV502 [nn.Parameter(torch.rand(6))]>>",
        "h = h * self.@[0]",
    ),
    ("self.@ = <<nn.Parameter(torch.rand(6) * 0.1)|TV502 nn.Parameter(torch.rand(6)) * 0.1>>", "h = h + self.@"),
    (
        "self.@ = <<nn.Parameter(torch.rand(6).view(1, 6))|TV502 nn.Parameter(torch.rand(6)).view(1, 6)>>",
        "h = h + self.@",
    ),
    ("self.@ = <<nn.Parameter(torch.ones(6))|TV502 torch.ones(6, requires_grad=True)>>", "h = h * self.@"),
    ("self.@ = nn.Linear(6, 6)", "h = <<self.@|TV502 nn.Linear(6, 6)>>(h)"),
    ("self.@ = nn.Parameter(torch.ones(6)).float()", "h = h * self.@"),
    ("self.@ = [nn.Linear(6, 6).requires_grad_(False)]", "h = self.@[0](h)"),
    ("self.@ = [nn.Tanh(), nn.Identity()]", "for f in self.@:\n    h = f(h)"),
    ("self.@_list = [nn.Linear(6, 6), nn.Tanh()]\nself.@ = nn.Sequential(*self.@_list)", "h = self.@_list[0](h)"),
    ("self.@ = [nn.Linear(6, 6)]\n<<self.add_module('@_0', self.@[0])|TV502 pass>>", "h = self.@[0](h)"),
    ("self.@ = nn.Linear(6, 6)", "g = self.@(h)\nh = h + <<g|TV503 h>>"),
    ("self.@ = nn.LayerNorm(6)", "<<h = |TV503 >>self.@(h)"),
    ("self.@ = nn.ReLU(inplace=True)", "h = h + 1\nself.@(h)"),
    ("self.@ = nn.Dropout(0.3)", "h = self.@(h)"),
    ("self.@ = nn.Dropout(0.3)", "h = <<self.@|TV602 nn.Dropout(0.3)>>(h)"),
    ("self.@ = nn.BatchNorm1d(6)", "h = self.@(h)"),
    ("self.@ = 0.25", "h = F.dropout(h, self.@<<, training=self.training|TV602 >>)"),
    ("self.@ = 0.25", "if <<self.training|TV602 self.@ > 0>>:\n    h = F.dropout(h, p=self.@)"),
    (
        "self.@ = 0.25",
        "q = h[None]\n"
        "h = F.scaled_dot_product_attention(q, q, q, dropout_p=self.@<< if self.training else 0.0|TV602 >>)[0]",
    ),
    ("self.@ = 0.1", "<<h = |TV503 >>h.masked_fill(h > self.@, 0.0)"),
    ("self.@ = 0.1", "<<h = |TV503 >>h.clamp(min=-self.@)"),
    ("self.@ = 0.1", "<<h = |TV503 >>F.leaky_relu(h, self.@)"),
    ("self.@ = 2", "h = h.clone()\nh[<<h[:, 0] < 9, :self.@|TV504 h[:, 0] < 9][:, :self.@>>] = 0.0"),
    ("self.@ = torch.arange(0, 4, 2)", "h = h.clone()\n<<h[self.@] = 0.0|TV504 h[self.@].zero_()>>"),
    ("self.@ = [0, 2]", "h = h.clone()\n<<h[self.@, 1] += 1|TV504 h[self.@][:, 1] += 1>>"),
    ("self.@ = 1", "h = h.clone()\nh[self.@][2:] = 0.0\nh[1:][h[1:] > 9] = 0.0"),
    ("self.@ = 0.1", "h = h + (h.round() - h).detach()"),
    (
        "self.@ = nn.Linear(4, 6)",
        "h = h + checkpoint(self.@, x, use_reentrant=<<False|TV501 True>>)",
    ),
    ("self.@ = nn.Linear(6, 6)", "h = checkpoint(self.@, h, use_reentrant=True) if self.training else self.@(h)"),
]

# From the scores `out` and the labels `y` to `loss`.
LOSSES = [
    "loss = F.cross_entropy(<<out|TV604 out.softmax(1)|TV604 F.softmax(out, dim=-1)>>, y)",
    "loss = nn.CrossEntropyLoss()(F.log_softmax(out, 1), y)",
    "loss = F.nll_loss(<<out.log_softmax(1)|TV604 out|TV604 out.softmax(1)>>, y)",
    "loss = nn.NLLLoss()(out.softmax(1).log(), y)",
    "loss = F.binary_cross_entropy_with_logits(<<out|TV604 torch.sigmoid(out)>>, F.one_hot(y, 3).float())",
    "loss = F.binary_cross_entropy(out.sigmoid(), F.one_hot(y, 3).float())",
    "loss = F.cross_entropy(out, F.one_hot(y, 3).float().softmax(1))",
    "loss = F.mse_loss(out, F.one_hot(y, 3).float())<<|TV501 .detach().requires_grad_()>>",
    "loss = <<F.cross_entropy(out, y)|TV501 torch.tensor(F.cross_entropy(out, y).item(), requires_grad=True)>>",
]

# What may follow it.
TERMS = [
    "loss = loss + 0.5 * out.pow(2).mean()<<|TV501 .item()|TV501 .detach()|TV501 .data>>",
    "parts = [out[:, i].abs().mean() for i in range(3)]\nloss = loss + torch.<<stack|TV501 tensor>>(parts).sum()",
    "penalty = 0\nfor column in range(3):\n    penalty += out[:, column].exp().mean()<<|TV501 .item()>>\n"
    "loss = loss + penalty",
    "extra = <<out.abs().mean()|TV501 float(out.abs().mean())|TV501 out.detach().numpy().std()>>\n"
    "loss = loss + extra / 2",
    "loss = loss + <<out.softmax(1)[:, 0].mean()|TV501 (out.argmax(1) == 0).float().mean()>>",
    "(slope,) = torch.autograd.grad(out.pow(3).sum(), out, <<create_graph|TV501 retain_graph>>=True)\n"
    "loss = loss + slope.pow(2).mean()",
    "loss = loss + F.mse_loss(out, out.detach().roll(1, 0))",
    "size = out.pow(2).mean()\nloss = loss + size / (size.item() + 1)",
    "weights = out.detach().softmax(1)\nloss = loss + (weights * out).mean()",
    "loss = loss + torch.tensor(0.5) + 1.0",
    "accuracy = (out.argmax(1) == y).float().mean() + out.mean().item()",
]

OPTIMIZERS = [
    "optimizer = torch.optim.SGD(model.parameters(), lr=0.1)",
    "optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)",
    "optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.1)",
    "optimizer = torch.optim.SGD(<<model.parameters()|TV505 model.head.parameters()>>, lr=0.1)",
    "<<net.head = nn.Linear(6, 3)\n|TV505 >>optimizer = torch.optim.SGD(model.parameters(), lr=0.1)"
    "<<|+ \nnet.head = nn.Linear(6, 3)>>",
    "optimizer = torch.optim.SGD(model.parameters(), lr=0.1)\nnet.head = nn.Linear(6, 3)\n"
    "<<optimizer.add_param_group({'params': net.head.parameters()})|TV505 pass>>",
]

# From `loss` to new weights, in the round `index`.
UPDATES = [
    "<<optimizer.zero_grad()\n|TV601 >>loss.backward()\noptimizer.step()",
    "loss.backward()\noptimizer.step()<<\nmodel.zero_grad()|TV601 >>",
    "optimizer.zero_grad()\nloss.backward()<<\noptimizer.step()|TV505 >>",
    "<<optimizer.zero_grad()\nloss.backward()|TV601 loss.backward()\noptimizer.zero_grad()>>\noptimizer.step()",
    "loss.backward()\noptimizer.step()\nfor p in model.parameters():\n    p.grad = None",
    "(loss / 2).backward()\nif index % 2 == 1:\n    optimizer.step()<<\n    optimizer.zero_grad()|TV601 >>",
    "optimizer.zero_grad()\n<<loss.backward()\nCLIP\noptimizer.step()|TV601 CLIP\nloss.backward()\noptimizer.step()"
    "|TV601 loss.backward()\noptimizer.step()\nCLIP>>",
    "scaler.scale(loss).backward()<<\nscaler.unscale_(optimizer)|TV601 >>\nCLIP\nscaler.step(optimizer)\n"
    "scaler.update()\noptimizer.zero_grad()",
    "scaler.scale(loss).backward()\nscaler.step(optimizer)\nscaler.update()<<\noptimizer.zero_grad()|TV601 >>",
]
CLIP = "nn.utils.clip_grad_norm_(model.parameters(), 0.05)"

# What a round keeps of its loss: before the loops, and in them.
LOGS = [
    ("log = 0.0", "log += loss<<.item()|TV603 >>"),
    ("log = 0.0", "log = log + loss<<.detach()|TV603 >> * 4"),
    ("log = []", "log.append(loss<<.detach()|TV603 >>)"),
    ("log = []", "log.append(<<float(loss.detach())|TV603 out>>)"),
    ("log = []", "log.append(out.argmax(1))"),
    ("log = 0.0", "with torch.no_grad():\n    log = log + loss"),
]

# What an epoch begins with and ends with.
VALIDATIONS = [
    ("", ""),
    ("<<model.train()|TV602 pass>>", "model.eval()\nwith torch.no_grad():\n    SCORE"),
    ("", "model.eval()\nwith torch.inference_mode():\n    SCORE<<\nmodel.train()|TV602 >>"),
    ("model.train()", "<<model.eval()\n|TV602 >>with torch.no_grad():\n    SCORE"),
]
SCORE = "scores.append(F.cross_entropy(model(held_out), batches[0][1]).item())"

# Before the loops, at the end of an epoch, and after the loops.
SNAPSHOTS = [
    ("", "", ""),
    ("", "", ""),
    (
        "best, lowest = None, 100",
        "if epoch < lowest:\n    lowest = epoch\n"
        "    best = <<copy.deepcopy(model.state_dict())|TV605 model.state_dict()"
        "|TV605 model.state_dict().copy()|TV605 {k: v.detach() for k, v in model.state_dict().items()}>>",
        "model.load_state_dict(best)",
    ),
    (
        "first = [p.data<<.clone()|TV605 >> for p in model.parameters()]",
        "",
        "with torch.no_grad():\n    for p, old in zip(model.parameters(), first):\n        p.copy_(old)",
    ),
    ("live = model.state_dict()", "torch.save(live, io.BytesIO())", ""),
]

# How the weights of the samples are made, and used on the scores.
WEIGHTS = [
    ("", ""),
    ("", ""),
    ("with torch.<<no_grad|TV107 inference_mode>>():\n    scale = torch.rand(3) + 0.5", "out = out * scale"),
    ("with torch.inference_mode():\n    shift = torch.rand(3)", "out = out + shift"),
    (
        "with torch.inference_mode():\n    made = torch.rand(3)\nscale = made<<.clone()|TV107 .detach()>>",
        "out = out * scale",
    ),
]
