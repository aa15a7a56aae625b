-- Sends xssguard's refusal. HAProxy's own rules cannot take a status or a whole page from a variable.
local HEADERS = {
  "content-type", "content-security-policy", "x-content-type-options",
  "cache-control", "retry-after", "x-incident-id",
}

core.register_action("xssguard-refuse", { "http-req" }, function(txn)
  local reply = txn:reply({
    status = txn:get_var("txn.xssguard.status"),
    body = txn:get_var("txn.xssguard.page") or "",
  })
  for _, name in ipairs(HEADERS) do
    local value = txn:get_var("txn.xssguard." .. name:gsub("-", "_"))
    if value then reply:add_header(name, value) end
  end
  txn:done(reply)
end)
