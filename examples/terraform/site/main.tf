# There is no `backend` block, so the scheduler keeps the state.

variable "greeting" {
  type = string
}

variable "parent" {
  description = "The folder under which the site gets one of its own."
  type        = string
}

resource "random_id" "site" {
  byte_length = 4
}

locals {
  folder = "${var.parent}/windlass-site-${random_id.site.hex}"
}

module "server" {
  source = "../modules/server"
  folder = local.folder
}

resource "local_file" "page" {
  filename   = "${local.folder}/public/index.html"
  content    = "${var.greeting}\n"
  depends_on = [module.server]
}

output "port" {
  value = module.server.port
}

output "url" {
  value = "http://127.0.0.1:${module.server.port}/"
}

output "page" {
  value = local_file.page.filename
}
