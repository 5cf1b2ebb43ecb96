# Usage: blocked.rb young|old
#
# Its threads block under every kind of frame, some for ever and some again and again. It prints
# what Ruby says of each thread's stack, as JSON. With "old", all code has outlived collections.
GC.disable
require "json"
require "monitor"

module Shop
  module Priced
    def with_tax = yield
    def self.rate = yield
  end

  class Cart
    include Priced

    define_method(:defined) { |&block| block.call }
    def self.define_later = define_method(:later) { |&block| [1].each { block.call } }
    define_later

    def initialize = block_given? && yield
    def original = yield
    alias renamed original
    def <(other) = other.call
    def größe = yield
    def a_name_that_is_too_long_to_be_embedded_in_its_string_by_any_version = yield

    def matches
      "cart" =~ /a/
      [1].each { yield }
    end

    def recovers
      raise "first"
    rescue StandardError
      begin
        [1].each { raise "second" }
      ensure
        1.times { yield }
      end
    end

    def evaluates = eval("[1].each do\n  yield\nend", binding, "template.erb", 7)

    class << self
      def build = yield
    end

    # Its calls lie in the direct part of the table of lines, and in several of its blocks.
    steps = (0...300).map { |step| "  yield if step == #{step}\n" }
    class_eval("def long(step)\n#{steps.join}end", "/made/up/long.rb", 100)
  end
end

def nap
  sleep 0.01 while true
end

def descend(depth) = depth.zero? ? nap : [depth].each { descend(depth - 1) }

cart = Shop::Cart.new
lone = Object.new
def lone.own = yield
nameless = Class.new { def run = yield }.new
mutex = Mutex.new.tap(&:lock)
monitor = Monitor.new.tap(&:enter)
reader, writer = IO.pipe

jobs = [
  -> { cart.with_tax { Shop::Priced.rate { Shop::Cart.build { Shop::Cart.new { nap } } } } },
  -> { cart.defined { cart.later { cart.renamed { cart < -> { cart.größe { nap } } } } } },
  -> { cart.a_name_that_is_too_long_to_be_embedded_in_its_string_by_any_version { nap } },
  -> { cart.matches { cart.recovers { cart.evaluates { nap } } } },
  -> { lone.own { nameless.run { loop { (1..2).map { 1.tap { nap } } } } } },
  -> { Fiber.new { cart.original { nap } }.resume },
  -> { Enumerator.new { cart.original { nap } }.next },
  -> { eval("class Opened\n  nap\nend", TOPLEVEL_BINDING, "opened.rb") },
  -> { descend(150) },
  -> { cart.original { Queue.new.pop } },
  -> { cart.original { mutex.synchronize { writer } } },
  -> { cart.original { monitor.synchronize { writer } } },
  -> { cart.original { reader.read(1) } },
  *[0, 3, 5, 40, 57, 58, 150, 299].map { |step| -> { cart.long(step) { nap } } }
]
threads = jobs.map { |job| Thread.new { job.call } }

# A thread that sleeps cannot wake while this one holds the GVL, but this one may lose that.
def settled_frames(thread)
  while true
    Thread.pass
    frames = thread.backtrace_locations
    return frames if %w[sleep pop synchronize read].include?(frames.first&.base_label)
  end
end

stacks = threads.to_h do |thread|
  frames = settled_frames(thread).map { |frame| [frame.label, frame.path.to_s, frame.lineno] }
  [thread.native_thread_id, frames]
end
if ARGV[0] == "old"
  GC.enable
  4.times { GC.start }
end
puts JSON.generate(stacks), "ready"
$stdout.flush
sleep
