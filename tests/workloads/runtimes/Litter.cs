// Threads that take turns at a monitor, and that stop each other for collections outside it.
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

static class Litter
{
    static readonly object gate = new object();
    static readonly object[] kept = new object[200000];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Allocate(Random random)
    {
        for (int index = 0; index < 100000; index++) kept[random.Next(kept.Length)] = new byte[200];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Count()
    {
        lock (gate) Thread.Sleep(5);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work(Barrier turn)
    {
        var random = new Random(1);
        for (int round = 0; round < 8; round++)
        {
            turn.SignalAndWait();
            Count();
            Allocate(random);
        }
    }

    static void Main()
    {
        Console.WriteLine("ready");
        Console.ReadLine();
        var turn = new Barrier(4);
        var threads = Enumerable.Range(0, 4).Select(_ => new Thread(() => Work(turn))).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        Console.WriteLine("done");
        Console.ReadLine();
    }
}
