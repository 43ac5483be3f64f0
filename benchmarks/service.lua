-- wrk's script. Its arguments are a file with a body on each line, calls a second (0 for as many as possible),
-- and whether to send rewards.
local ffi = require("ffi")
ffi.cdef("typedef struct { long seconds, nanoseconds; } moment; int clock_gettime(int clock, moment *now);")
local MONOTONIC, moment = 1, ffi.new("moment")
local requests, sent, answered, rate, due, rewarded, sends_rewards = {}, 0, 0, 0, nil, nil, nil

local function milliseconds()
  ffi.C.clock_gettime(MONOTONIC, moment)
  return tonumber(moment.seconds) * 1e3 + tonumber(moment.nanoseconds) / 1e6
end

function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, nil, body)
  end
  rate, sends_rewards = tonumber(arguments[2]), arguments[3] == "True"
  if rate > 0 then
    function delay()
      due = (due or milliseconds()) + 1000 / rate
      return math.max(due - milliseconds(), 0)
    end
  end
end

function request()
  if rewarded then
    local body = '{"event_id":"' .. rewarded .. '","reward":1}'
    rewarded = nil
    return wrk.format("POST", (wrk.path:gsub("rank$", "reward")), nil, body)
  end
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function response(_, _, body)
  answered = answered + 1
  if sends_rewards and answered % 20 == 0 then
    rewarded = body:match('^{"event_id":"(%x+)"')
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "errors": %d, "p50": %d, "p99": %d}',
    summary.requests, summary.duration / 1e6, errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50), latency:percentile(99)))
end
