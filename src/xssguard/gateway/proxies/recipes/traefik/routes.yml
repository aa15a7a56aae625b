# The dynamic configuration. The site is on port 8000, and `xssguard serve` on port 9000.
http:
  middlewares:
    xssguard:
      plugin:
        xssguard:
          address: 127.0.0.1:9000
          # Whether requests pass uninspected while xssguard is down.
          failOpen: false
          # Traefik holds so much of a body in memory. A longer body is a gap.
          maxBodyBytes: 16777216
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [xssguard]
      service: site
  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8000
