# A dynamic configuration. The site is on port 8000, and `xssguard serve` on port 9000.
# Run: traefik --entrypoints.web.address=127.0.0.1:8080 --global.checknewversion=false \
#        --providers.file.filename=examples/proxies/traefik.yml
http:
  middlewares:
    xssguard:
      forwardAuth:
        address: http://127.0.0.1:9000/forward-auth
        # Traefik holds the whole body in memory, and answers 401 to one past maxBodySize.
        # Give routes for larger or streamed uploads a middleware without these two lines.
        forwardBody: true
        maxBodySize: 16777216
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
