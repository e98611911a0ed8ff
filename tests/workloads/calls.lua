-- Runs spin() for the same CPU time under each kind of call. Usage: calls.lua SECONDS-FOR-EACH
local ffi = require "ffi"
ffi.cdef [[
void *memchr(const void *, int, size_t);
void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
]]

local function spin(rounds)
  local sum = 0
  for i = 1, rounds do sum = bit.band(sum * 31 + i, 65535) end
  return sum
end

-- Like a module, this is defined by code that is freed before it is called.
local Shape = load("local spin, M = ..., {}\nfunction M.area() return spin(5000) + 1 end\nreturn M",
                   "@shape.lua")(spin)
collectgarbage()

local function jumped(...) return spin(...) + 1 end
local function jumper(...) return jumped(...) end
local lazy = setmetatable({}, { __index = function() return spin(5000) + 1 end })
local function produce() while true do coroutine.yield(spin(50000)) end end
local next_value = coroutine.wrap(produce)
local function compare() return spin(20000) % 1 end
local comparison, pair = ffi.cast("int (*)(const void *, const void *)", compare), ffi.new "int[2]"
local size = 1000000
local zeros = ffi.new("char[?]", size)
local function search() return ffi.C.memchr(zeros, 1, size) ~= nil end
local cells = { 0, 0, 0 }
local function store(x)
  cells[1] = math.sin(x)
  cells[2] = math.sin(x + 0.2) + math.sin(x + 0.4) + math.sin(x + 0.6) + math.sin(x + 0.8)
  if x % 2 == 0 then cells[3] = math.cos(x) end
end

local kinds = {}
function kinds.modules() Shape.area() end
function kinds.tails() jumper(5000) end
function kinds.metamethods() local _ = pcall(function() return lazy.absent + 1 end) end
function kinds.coroutines() next_value() end
function kinds.callbacks() ffi.C.qsort(pair, 2, 4, comparison) end
function kinds.foreign() for _ = 1, 10 do cells[1] = search() end end
function kinds.inlined() for i = 1, 500 do store(i) end end
jit.off(kinds.callbacks)

-- They take turns, so that a recorder that starts late misses only a part of each.
for _ = 1, 4 do
  for _, kind in pairs(kinds) do
    local finish = os.clock() + tonumber(arg[1]) / 4
    while os.clock() < finish do
      for _ = 1, 20 do kind() end
    end
  end
end
