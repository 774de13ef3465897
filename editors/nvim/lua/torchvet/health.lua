local M = {}

local function check_executable()
  local command = vim.lsp.config.torchvet.cmd
  local name = type(command) == "table" and command[1] or "torchvet"
  if vim.fn.executable(name) == 0 then
    return vim.health.error(("`%s` was not found"):format(name), {
      "Install it with `pip install` from a clone of torchvet, and activate that environment.",
      'Or give its path: vim.lsp.config("torchvet", { cmd = { "/path/to/torchvet", "server" } })',
    })
  end
  local result = vim.system({ name, "--version" }, { text = true }):wait(5000)
  if result.code ~= 0 then
    return vim.health.error(("`%s --version` failed: %s"):format(name, result.stderr or ""))
  end
  vim.health.ok(("%s, at %s"):format(vim.trim(result.stdout), vim.fn.exepath(name)))
end

function M.check()
  vim.health.start("torchvet")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Neovim 0.11 or later is needed")
  end
  check_executable()
  local running = #vim.lsp.get_clients({ name = "torchvet" })
  if running > 0 then
    vim.health.ok(("servers running: %d"):format(running))
  elseif vim.lsp.is_enabled and not vim.lsp.is_enabled("torchvet") then
    vim.health.warn("it is not enabled", 'Add vim.lsp.enable("torchvet") to your configuration.')
  else
    vim.health.info("no server is running; one starts when a Python, C++ or CUDA file is opened")
  end
end

return M
