// Collects garbage, and keeps the runtime's own figures. Each line of input starts a round of work.
// After it, the program prints the round's pauses in microseconds and its number of collections.
//
//   steady      allocates as a service does, so that collections follow each other quickly
//   single      asks for one collection at a time, and prints each one's generation and pause
//   background  asks for background collections, and prints each one's two pauses
//
// With a second word, nothing is collected before the first round.
using System;
using System.Reflection;
using System.Threading;

static class Pauses {
    static readonly object[] kept = new object[300000];
    static int next;

    // .NET 6 has it only from 6.0.21 on, and not in its reference assemblies.
    static readonly MethodInfo totalPause = typeof(GC).GetMethod(
        "GetTotalPauseDuration", BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static);

    static long Micros(TimeSpan time) => time.Ticks / 10;

    static long Paused() => Micros((TimeSpan)totalPause.Invoke(null, null));

    static void Allocate(int count) {
        for (int turn = 0; turn < count; turn++)
            kept[next++ % kept.Length] = new byte[100];
    }

    static long Last(GCKind kind) => GC.GetGCMemoryInfo(kind).Index;

    static void Print(GCKind kind) {
        GCMemoryInfo last = GC.GetGCMemoryInfo(kind);
        foreach (TimeSpan pause in last.PauseDurations) {
            if (pause > TimeSpan.Zero)
                Console.WriteLine($"pause {last.Generation} {Micros(pause)}");
        }
    }

    static void Work(string mode, int turn) {
        Allocate(mode == "steady" ? 200000 : 2000);
        if (mode == "single") {
            GC.Collect(turn % 3, GCCollectionMode.Forced, true);
            Print(GCKind.Any);
        } else if (mode == "background") {
            // The collector may choose to block all the same.
            long before = Math.Max(Last(GCKind.Background), Last(GCKind.FullBlocking));
            GC.Collect(2, GCCollectionMode.Forced, false);
            while (Math.Max(Last(GCKind.Background), Last(GCKind.FullBlocking)) == before)
                Thread.Sleep(1);
            Print(Last(GCKind.Background) > before ? GCKind.Background : GCKind.FullBlocking);
        }
        if (mode != "steady")
            Thread.Sleep(120);
    }

    static void Main(string[] words) {
        if (words.Length == 1) {
            Allocate(kept.Length);
            GC.Collect();
        }
        Console.WriteLine("ready");
        while (Console.ReadLine() != null) {
            long paused = Paused();
            int count = GC.CollectionCount(0);
            for (int turn = 0; turn < 6 || GC.CollectionCount(0) == count; turn++)
                Work(words[0], turn);
            // It waits for any background collection, which would pause again after the figures.
            if (words[0] == "steady")
                GC.Collect();
            Console.WriteLine($"total {Paused() - paused} {GC.CollectionCount(0) - count} done");
        }
    }
}
