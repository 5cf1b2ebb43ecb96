-- Runs compiled traces, one of which spills registers and calls C. With "coroutine", it does so in
-- one, which the interpreter enters by calling itself.
local ffi = require("ffi")
ffi.cdef("double cbrt(double);")

local function plain(count)
  local sum = 0
  for i = 1, count do sum = (sum + i * 3) % 1000003 end
  return sum
end

local function spilling(count)
  local a, b, c, d, e = 1, 2, 3, 4, 5
  for i = 1, count do a, b, c, d, e = b + i, c + a, d - b, ffi.C.cbrt(e + i), ffi.C.cbrt(a) % 7 end
  return a + b + c + d + e
end

local function is_before(left, right) return left < right end
jit.off(is_before) -- a trace of it would have other callers

local function work()
  -- This enters the interpreter again, and leaves the return addresses of that on the stack.
  table.sort({2, 1}, is_before)
  return plain(400000) + spilling(40000)
end

work()
print("ready")
io.stdout:flush()
while os.clock() < 600 do
  if arg[1] == "coroutine" then coroutine.wrap(work)() else work() end
end
