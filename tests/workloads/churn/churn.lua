-- Makes a new function ten times a second, and runs it for 2 ms.
local ffi = require("ffi")
ffi.cdef("int usleep(unsigned microseconds);")

for n = 0, math.huge do
  local body = ("for i = 1, 500 do s = (s * 31 + i + %d) %% 65536 end\n"):format(n):rep(4)
  local made = loadstring("local s = ...\n" .. body .. "return s", "@made" .. n .. ".lua")
  local finish = os.clock() + 0.002
  while os.clock() < finish do made(n) end
  ffi.C.usleep(100000)
end
