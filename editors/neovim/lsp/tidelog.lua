---@type vim.lsp.Config
return {
  cmd = { "tidelog", "lsp" },
  filetypes = { "tidelog" },
  root_markers = { ".git" },
}
