FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/xssguard && /opt/xssguard/bin/pip install --no-cache-dir ".[server]"

FROM python:3.11-slim
COPY --from=build /opt/xssguard /opt/xssguard
ENV PATH=/opt/xssguard/bin:$PATH
USER 65534:65534
EXPOSE 8080
HEALTHCHECK --start-period=20s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9090, timeout=5); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
# A container's loopback cannot be published. Health and metrics stay on it all the same.
ENTRYPOINT ["xssguard", "serve", "--host", "0.0.0.0", "--port", "8080", "--admin-port", "9090"]
