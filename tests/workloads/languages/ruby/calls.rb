# It does nothing but push and pop frames, each over what an unrelated one has left on the VM's
# stack. A method's name begins with that of the method that it serves.
def a1x = @count += 1
def a1 = a1x
def a = a1

def b1x = @count += 1
def b1 = LIST.each { b1x }
def b = b1

def c1x = throw(:done)
def c1 = c1x
def c = catch(:done) { c1 }

def d1x = LIST.first(1)
def d1 = yield
def d = d1 { d1x }

LIST = [1].freeze
@count = 0
puts "ready"
$stdout.flush
while true
  a
  b
  c
  d
end
