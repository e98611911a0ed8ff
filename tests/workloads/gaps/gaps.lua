local ffi = require "ffi"
ffi.cdef "int clock_gettime(int, long *);"
local parts = ffi.new "long[2]"

local function now()
  ffi.C.clock_gettime(1, parts)
  return tonumber(parts[0]) * 1e9 + tonumber(parts[1])
end

local function measure()
  local lost, last = 0, now()
  local finish = last + 1e8
  while last < finish do
    local time = now()
    if time - last > 3000 then lost = lost + time - last end
    last = time
  end
  print(lost / 1e6)
end

local function descend(depth)
  if depth > 0 then descend(depth - 1) else measure() end
end

for _ = 1, tonumber(arg[1]) do descend(30) end
