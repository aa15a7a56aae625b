# The site is on port 8000, and `xssguard serve` on port 9000. Run: envoy -c envoy.yaml
# This follows Envoy's documented protocol, but has not been run with Envoy.
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: 8080}
      per_connection_buffer_limit_bytes: 2097152
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: web
                # Appends the client's address to X-Forwarded-For.
                use_remote_address: true
                upgrade_configs:
                  - upgrade_type: websocket
                route_config:
                  # xssguard is sent Envoy's values for these, so the site must not get the client's.
                  request_headers_to_remove:
                    - x-envoy-auth-partial-body
                    - x-xssguard-length
                    - x-xssguard-limit
                    - x-xssguard-token
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: site}
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      # Whether requests pass uninspected while xssguard is down.
                      failure_mode_allow: false
                      status_on_error: {code: ServiceUnavailable}
                      # Without these, Envoy sends few headers, and mends bytes that are not UTF-8.
                      allowed_headers:
                        patterns:
                          - safe_regex: {regex: ".*"}
                      encode_raw_headers: true
                      with_request_body:
                        # A longer body is a gap. Keep x-xssguard-limit the same.
                        max_request_bytes: 1048576
                        allow_partial_message: true
                        pack_as_bytes: true
                      http_service:
                        # The timeout is longer than the service's decision_seconds.
                        server_uri: {uri: "http://xssguard", cluster: xssguard, timeout: 30s}
                        path_prefix: /ext-authz
                        authorization_request:
                          headers_to_add:
                            - {key: x-xssguard-limit, value: "1048576"}
                            - {key: x-xssguard-length, value: "%REQ(content-length)%"}
                            - {key: x-xssguard-token, value: "%ENVIRONMENT(XSSGUARD_SERVICE_TOKEN)%"}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: site
      load_assignment:
        cluster_name: site
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8000}
    - name: xssguard
      connect_timeout: 2s
      # A tripped breaker counts as a failure, so a flood must not be able to trip it.
      circuit_breakers:
        thresholds:
          - {max_connections: 1000000, max_pending_requests: 1000000, max_requests: 1000000}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          # Shorter than the service's client_seconds.
          common_http_protocol_options: {idle_timeout: 30s}
          explicit_http_config: {http_protocol_options: {}}
      load_assignment:
        cluster_name: xssguard
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 9000}
