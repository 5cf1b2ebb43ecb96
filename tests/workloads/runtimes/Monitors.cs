// One thread holds a monitor while it sleeps, and another waits for it.
using System;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

static class Monitors
{
    static readonly object stock = new object();
    static int sales;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Restock()
    {
        lock (stock) Thread.Sleep(20);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Checkout()
    {
        lock (stock) sales++;
    }

    static Thread Repeat(string name, Action step)
    {
        var thread = new Thread(() =>
        {
            for (int round = 0; round < 40; round++)
            {
                step();
                Thread.Sleep(3);
            }
        }) { Name = name };
        thread.Start();
        return thread;
    }

    static void Main()
    {
        Task.Run(() => sales).Wait();
        Console.WriteLine("ready");
        Console.ReadLine();
        foreach (var thread in new[] { Repeat("supplier", Restock), Repeat("customer", Checkout) })
            thread.Join();
        Console.WriteLine("done");
        Console.ReadLine();
    }
}
