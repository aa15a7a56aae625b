# The static configuration. Run `traefik` in this folder.
global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  web:
    address: 127.0.0.1:8080
providers:
  file:
    filename: routes.yml
