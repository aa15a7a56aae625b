-- Sends a file of requests, each after a line with its length, until that many are answered.
local requests, sent, only_thread = {}, 0, nil

function setup(thread) only_thread = thread end

local function say(word)
  print(word)
  io.stdout:flush()
end

function init(arguments)
  local file = assert(io.open(arguments[1], "rb"))
  for length in file:lines() do requests[#requests + 1] = file:read(tonumber(length)) end
  passed, refused, other = 0, 0, 0
  say("started")
end

function request()
  sent = sent + 1
  -- wrk spends one call on a check. After the last request, half of one keeps a connection quiet.
  if sent > #requests + 1 then return "GET" end
  return requests[(sent - 1) % #requests + 1]
end

function response(status)
  if passed + refused + other == #requests then return end
  if status == 200 then passed = passed + 1
  elseif status == 403 then refused = refused + 1
  else other = other + 1 end
  if passed + refused + other == #requests then
    wrk.thread:stop()
    say("finished")
  end
end

function done(summary)
  local errors = summary.errors
  say(table.concat({
    only_thread:get("passed"), only_thread:get("refused"), only_thread:get("other"),
    errors.connect + errors.read + errors.write + errors.timeout,
  }, " "))
end
