// A thread that takes a new name for each job. The kernel cuts both names inside a character.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

static class Größe {
    static long total;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Spin() {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < 7; )
            for (int turn = 0; turn < 9999; turn++)
                total = total * 31 + turn;
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void read東京() => total += Spin();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void write東京() => total += Spin();

    static void Main() {
        new Thread(() => {
            Console.WriteLine("ready");
            for (;;) {
                Thread.CurrentThread.Name = "read: 🚀東京大阪";
                read東京();
                Thread.CurrentThread.Name = "write: 🚀東京大阪";
                write東京();
            }
        }).Start();
    }
}
