// Makes garbage on command, as Garbage.java does.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

static class Garbage
{
    static readonly object[] kept = new object[300000];
    static readonly object ledger = new object();
    static volatile bool isActive;
    static long sink;
    static int next;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void FillCache()
    {
        for (int count = 0; count < 2000; count++)
            kept[next++ % kept.Length] = new byte[100];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Compute()
    {
        for (int step = 0; step < 100000; step++)
            sink += step;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void HoldLedger()
    {
        lock (ledger)
            Thread.Sleep(40);
        Thread.Sleep(1);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ReadLedger()
    {
        lock (ledger)
            sink++;
        Thread.Sleep(2);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Doze() => Thread.Sleep(200);

    static Thread Repeat(Action step)
    {
        var thread = new Thread(() => {
            while (isActive)
                step();
        });
        thread.Start();
        return thread;
    }

    static void Main()
    {
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;) {
            string[] words = line.Split(' ');
            isActive = true;
            Thread[] others = words[0] != "crowd" ? new Thread[0] :
                new[] { Repeat(Compute), Repeat(Doze), Repeat(HoldLedger), Repeat(ReadLedger) };
            for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < int.Parse(words[1]);)
                FillCache();
            isActive = false;
            foreach (Thread thread in others)
                thread.Join();
            Console.WriteLine("done");
        }
    }
}
