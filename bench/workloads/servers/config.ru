# A Rails application in one file, with the default middleware, a session and nested templates.
require "rails"
require "action_controller/railtie"

class Shop < Rails::Application
  config.load_defaults Rails::VERSION::STRING.to_f
  config.root = Dir.pwd
  config.eager_load = true
  config.cache_classes = true
  config.secret_key_base = "only for the benchmark"
  config.logger = Logger.new(File::NULL)
  config.middleware.use Rack::Deflater
  routes.append { root to: "orders#index" }
end

class OrdersController < ActionController::Base
  PAGE = <<~ERB.freeze
    <%= content_tag :table do %>
      <% @orders.each do |order| %>
        <%= content_tag :tr do %>
          <%= link_to number_to_currency(order[:total]), "/orders?" + order.slice(:id).to_query %>
          <%= order.to_json %>
        <% end %>
      <% end %>
    <% end %>
  ERB

  around_action { |_controller, action| I18n.with_locale(:en, &action) }

  def index
    session[:visits] = session[:visits].to_i + 1
    @orders = (1..20).map { |id| { id: id, total: id * 9.99, placed: Time.now } }
    render inline: PAGE
  end
end

run Shop.initialize!
