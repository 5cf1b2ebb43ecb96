# A Rack application whose time goes to `planted`, under about DEPTH frames with those of Puma.
class Shop
  DEPTH = Integer(ENV.fetch("DEPTH"))

  def planted
    sum = round = 0
    sum = (sum * 31 + (round += 1)) & 0xffffff while round < 40_000
    sum
  end

  # Like middleware, the layers are distinct methods, and some call the next from a block.
  def layer0 = planted
  def layer1 = layer0
  def layer2 = layer1
  (3..DEPTH).each do |depth|
    call = (depth % 8).zero? ? "[self].each { return layer#{depth - 3} }" : "layer#{depth - 1}"
    class_eval("def layer#{depth} = #{call}", __FILE__, __LINE__)
  end

  def call(_request)
    @first ||= :"layer#{[DEPTH - caller(0).size - 2, 0].max}"
    [200, { "content-type" => "text/plain" }, ["#{__send__(@first)}\n"]]
  end
end

run Shop.new
