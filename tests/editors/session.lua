-- Does what a user would with the file in arg[1], and prints what it saw as JSON.
vim.opt.runtimepath:append(arg[2])
vim.cmd("filetype on")
vim.lsp.enable("torchvet")
vim.cmd.edit(vim.fn.fnameescape(arg[1]))

local seen = {}
local function wait_for_findings(count)
  assert(vim.wait(60000, function()
    return #vim.diagnostic.get(0) == count
  end), "the number of findings never became " .. count)
end

if vim.fn.executable("torchvet") == 1 then
  wait_for_findings(1)
  local finding = vim.diagnostic.get(0)[1]
  seen.code, seen.row = finding.code, finding.lnum + 1

  vim.api.nvim_win_set_cursor(0, { seen.row, finding.col })
  local hovers = vim.lsp.buf_request_sync(0, "textDocument/hover", vim.lsp.util.make_position_params(0, "utf-8"), 60000)
  seen.hover = select(2, next(hovers)).result.contents.value

  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      return action.isPreferred
    end,
  })
  wait_for_findings(0)
  seen.line = vim.fn.getline(seen.row)
  vim.cmd.undo()
  wait_for_findings(1)
end

vim.cmd.checkhealth("torchvet")
vim.wait(10000, function()
  return vim.fn.search("OK\\|ERROR", "nw") > 0
end)
seen.health = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), "\n")
io.stdout:write(vim.json.encode(seen))
