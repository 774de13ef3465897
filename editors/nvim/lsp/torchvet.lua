return {
  cmd = { "torchvet", "server" },
  filetypes = { "python", "cpp", "cuda" },
  root_markers = { "torchvet.toml", ".torchvet.toml", "pyproject.toml", ".git" },
  before_init = function(params)
    -- Neovim pulls only for the buffer that changed. Pushing also updates the buffers that depend on it.
    params.capabilities.textDocument.diagnostic = nil
  end,
}
