- id: torchvet
  name: torchvet
  description: Finds autograd and CUDA graph bugs in PyTorch code.
  entry: torchvet check --force-exclude
  language: python
  types_or: [python, jupyter, c++, cuda]
  # It uses every core itself, and follows imports between the files that it is given.
  require_serial: true
