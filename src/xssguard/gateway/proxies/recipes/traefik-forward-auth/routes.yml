# The dynamic configuration. The site is on port 8000, and `xssguard serve` on port 9000.
http:
  middlewares:
    xssguard-token:
      headers:
        customRequestHeaders:
          X-Xssguard-Token: '{{ env "XSSGUARD_SERVICE_TOKEN" }}'
    xssguard:
      forwardAuth:
        address: http://127.0.0.1:9000/forward-auth
        # Traefik holds the whole body in memory, and answers 401 to one past maxBodySize.
        # Give routes for larger or streamed uploads a middleware without these two lines.
        forwardBody: true
        maxBodySize: 16777216
    # Traefik allocates maxBodySize for every request, which takes milliseconds for the one above.
    xssguard-short:
      forwardAuth:
        address: http://127.0.0.1:9000/forward-auth
        forwardBody: true
        maxBodySize: 16384
    # These describe the request to xssguard, so the site must not get the client's.
    # Traefik replaces X-Forwarded-Host itself.
    xssguard-headers:
      headers:
        customRequestHeaders:
          X-Forwarded-Uri: ""
          X-Forwarded-Method: ""
          X-Original-URI: ""
          X-Original-Method: ""
          X-Xssguard-Token: ""
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [xssguard-token, xssguard, xssguard-headers]
      service: site
    # The longer rule wins. This router only makes the usual requests cheaper.
    site-short:
      rule: >-
        PathPrefix(`/`) && (HeaderRegexp(`Content-Length`, `^[0-9]{1,4}$`)
        || Method(`GET`) && !HeaderRegexp(`Content-Length`, `.`))
      middlewares: [xssguard-token, xssguard-short, xssguard-headers]
      service: site
  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8000
