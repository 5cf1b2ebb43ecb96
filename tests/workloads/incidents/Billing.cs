// An ASP.NET Core service. "/" is healthy, and each other path has a fault.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.Json;
using System.Threading;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
var app = builder.Build();
var wallets = new[] { new Wallet(), new Wallet(), new Wallet() };
var taxes = new TaxTable();
var invoices = new InvoiceStore();
int serial = 0;
app.MapGet("/", () => Invoice.Print(taxes.Rate() + wallets[0].Balance()));
app.MapGet("/pay", () =>
{
    int payer = Interlocked.Increment(ref serial);
    return wallets[payer % 3].PayTo(wallets[(payer + 1) % 3]);
});
app.MapGet("/reload", () => taxes.Reload());
app.MapGet("/import", () => invoices.ImportBatch());
app.MapGet("/paused", () => GC.GetTotalPauseDuration().TotalSeconds);
app.Run($"http://127.0.0.1:{args[0]}");

record Invoice(int Number, string Customer, decimal Amount)
{
    public static string Print(int rate) => JsonSerializer.Serialize(
        Enumerable.Range(0, 200).Select(line => new Invoice(line, $"customer {line}", line * rate)));
}

class Wallet
{
    readonly object sync = new();
    int balance = 100;

    public int Balance()
    {
        lock (sync)
            return balance;
    }

    void Deposit(int amount)
    {
        lock (sync)
            balance += amount;
    }

    public int PayTo(Wallet payee)
    {
        lock (sync)
        {
            Thread.Sleep(2); // the fraud check
            payee.Deposit(1);
            return --balance;
        }
    }
}

class TaxTable
{
    readonly object table = new(), loaded = new();
    int rate = 19;

    public int Rate()
    {
        lock (table)
            return rate;
    }

    void Download()
    {
        lock (loaded)
            Monitor.PulseAll(loaded);
    }

    void AwaitDownload()
    {
        lock (loaded)
            Monitor.Wait(loaded);
    }

    // The download ends, and pulses, before anyone waits for it.
    public int Reload()
    {
        lock (table)
        {
            new Thread(Download).Start();
            Thread.Sleep(50);
            AwaitDownload();
            return ++rate;
        }
    }
}

// Each invoice lives long enough to be promoted, and is then replaced.
class InvoiceStore
{
    readonly Invoice[] recent = new Invoice[1_000_000];

    public int ImportBatch()
    {
        var batch = new List<Invoice>();
        for (int line = 0; line < 20_000; line++)
        {
            batch.Add(new Invoice(line, new string('x', 40), line));
            recent[Random.Shared.Next(recent.Length)] = batch[line];
        }
        return batch.Count;
    }
}
