// A small ASP.NET Core server. It prints its address.
using System;
using System.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
var app = builder.Build();
app.Urls.Add("http://127.0.0.1:0");
app.MapGet("/", () => Enumerable.Range(1, 20).Select(number => new { number, name = $"item {number}" }));
app.Start();
Console.WriteLine($"ready {app.Urls.First()}");
app.WaitForShutdown();
