vim.filetype.add({ extension = { lars = "tidelog", tdn = "tidelog", hyper = "tidelog" } })
