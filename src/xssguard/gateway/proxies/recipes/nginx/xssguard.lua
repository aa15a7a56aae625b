-- Asks xssguard's decision service about each request, body and all, in HAProxy's protocol SPOP.

local byte, char, floor = string.byte, string.char, math.floor

local HELLO, NOTIFY, AGENT_HELLO, ACK = 1, 3, 101, 103
local BOOLEAN, NUMBER, STRING = 1, 3, 8
local CHUNK_BYTES, MOST_BODY_BYTES, MOST_ANSWER_BYTES = 2 ^ 18, 2 ^ 30, 2 ^ 24
-- Longer than the service's decision_seconds, and shorter than its client_seconds.
local CONNECT_MS, ANSWER_MS, IDLE_MS = 2000, 30000, 30000
-- Only these let a request pass. Clients can cause others, as by using up worker_connections.
local OUTAGES = [[refused|reset|closed|broken pipe|time(d )?out|no route|unreachable|resolved]]

local function number(n)
  if n < 240 then return char(n) end
  local octets = char(240 + n % 16)
  n = floor((n - 240) / 16)
  while n >= 128 do
    octets, n = octets .. char(128 + n % 128), floor((n - 128) / 128)
  end
  return octets .. char(n)
end

local function text(value) return number(#value) .. value end

local function item(name, value) return text(name) .. char(STRING) .. text(value) end

local function frame(kind, payload, more)
  local size = 7 + #payload + more
  return char(floor(size / 2 ^ 24), floor(size / 2 ^ 16) % 256, floor(size / 256) % 256, size % 256)
    .. char(kind, 0, 0, 0, 1, 0, 0) .. payload
end

local GREETING = frame(
  HELLO,
  item("supported-versions", "2.0") .. item("capabilities", "")
    .. text("max-frame-size") .. char(NUMBER) .. number(MOST_ANSWER_BYTES),
  0
)

local function read_number(data, at)
  local n, scale = byte(data, at), 16
  local goes_on = n >= 240
  while goes_on do
    at = at + 1
    n, scale, goes_on = n + byte(data, at) * scale, scale * 128, byte(data, at) >= 128
  end
  return n, at + 1
end

local function read_text(data, at)
  local size, start = read_number(data, at)
  return data:sub(start, start + size - 1), start + size
end

local function read_variables(data)
  local variables, at = {}, 8
  while at <= #data do
    local name, start = read_text(data, at + 3)
    local read = byte(data, start) == STRING and read_text or read_number
    variables[name], at = read(data, start + 1)
  end
  return variables
end

local function receive(socket, kind)
  local length, problem = socket:receive(5)
  if not length then return nil, problem end
  local a, b, c, d, found = byte(length, 1, 5)
  if a > 0 or found ~= kind then return nil, "this is no decision service" end
  local data
  data, problem = socket:receive((b * 256 + c) * 256 + d - 1)
  return data and char(kind) .. data, problem
end

local function send(socket, question, file, size)
  local sent, problem = socket:send(question)
  if file then file:seek("set") end
  while sent and size > 0 do
    local chunk = assert(file:read(math.min(size, CHUNK_BYTES)))
    size = size - #chunk
    sent, problem = socket:send(chunk)
  end
  return sent, problem
end

local function ask(self, question, file, size)
  local socket = ngx.socket.tcp()
  socket:settimeouts(CONNECT_MS, ANSWER_MS, ANSWER_MS)
  local done, problem = socket:connect(self.host, self.port, { pool_size = 256 })
  if not done then return nil, problem end
  local is_new = socket:getreusedtimes() == 0
  if is_new then
    done, problem = socket:send(GREETING)
    if done then done, problem = receive(socket, AGENT_HELLO) end
  end
  if done then done, problem = send(socket, question, file, size) end
  if done then done, problem = receive(socket, ACK) end
  if done then
    socket:setkeepalive(IDLE_MS)
    return read_variables(done)
  end
  socket:close()
  -- A kept connection may have ended with the worker that held it.
  if not is_new and problem ~= "timeout" then return ask(self, question, file, size) end
  return nil, problem
end

local function header_lines()
  local lines = {}
  for name, values in pairs(ngx.req.get_headers(0)) do
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      lines[#lines + 1] = name .. ": " .. value .. "\r\n"
    end
  end
  return table.concat(lines)
end

local Guard = {}
Guard.__index = Guard

function Guard.new(options) return setmetatable(options, Guard) end

-- An error in here gives 500, whatever fail_open says.
function Guard:inspect()
  if ngx.var.xssguard_passed == "yes" then return end
  ngx.req.read_body()
  local path = ngx.req.get_body_file()
  local file = path and assert(io.open(path, "rb"))
  local body = not file and ngx.req.get_body_data() or ""
  local on_disk = file and file:seek("end") or 0
  local size = math.min(on_disk, MOST_BODY_BYTES)
  local message = text("xssguard") .. char(7)
    .. item("token", self.token or "")
    .. item("client", ngx.var.remote_addr)
    .. item("method", ngx.var.request_method)
    .. item("target", ngx.var.request_uri)
    .. item("headers", header_lines())
    .. text("whole") .. char(size == on_disk and BOOLEAN + 16 or BOOLEAN)
    .. text("body") .. char(STRING) .. number(#body + size) .. body
  local answer, problem = ask(self, frame(NOTIFY, message, size), file, size)
  if file then file:close() end

  local status = answer and answer.status or 503
  if status >= 500 then
    ngx.log(ngx.ERR, "xssguard gave no verdict: ", problem or answer.x_incident_id)
  end
  local has_failed = status >= 500 and (answer or ngx.re.find(problem, OUTAGES, "jo"))
  if status == 200 or has_failed and self.fail_open then
    ngx.var.xssguard_passed = "yes"
    return
  end
  if not answer then return ngx.exit(status) end
  local page = answer.page or ""
  answer.status, answer.page = nil, nil
  ngx.status, ngx.header["content-length"] = status, #page
  for name, value in pairs(answer) do ngx.header[name:gsub("_", "-")] = value end
  ngx.print(page)
  return ngx.exit(ngx.HTTP_OK)
end

return Guard
