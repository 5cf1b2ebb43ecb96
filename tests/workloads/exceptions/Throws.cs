// Works, allocates and throws by turns, and times the throwing itself. For each line of input it
// prints its CPU time so far: in all, with exceptions from the class library, and with its own. The
// last number is the runtime's count of exceptions. With "calm", nothing is thrown.
using System;
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class StockException : Exception {}

static class Throws {
    const int ThreadClock = 3;
    static long total, parsing, checking, sum;
    static bool isCalm;
    static readonly object[] kept = new object[50000];

    [DllImport("libc")]
    static extern unsafe int clock_gettime(int clock, long* time);

    static unsafe long Now() {
        if (OperatingSystem.IsWindows())
            return Stopwatch.GetTimestamp();
        long* time = stackalloc long[2];
        clock_gettime(ThreadClock, time);
        return time[0] * 1000000000 + time[1];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Compute() {
        for (int turn = 0; turn < 500000; turn++)
            sum = sum * 31 + turn;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Allocate() {
        for (int turn = 0; turn < 5000; turn++)
            kept[(sum++ & int.MaxValue) % kept.Length] = new byte[200];
        // This walks the stack in the runtime's C++ code, as an exception does.
        for (int turn = 0; turn < 50; turn++)
            sum += new StackTrace().FrameCount;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int ParseQty(string text) {
        try {
            return int.Parse(text);
        } catch (FormatException) {
            return 0;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void CheckStock(int quantity) {
        if (quantity < 0)
            throw new StockException();
        sum += quantity;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Reserve(int quantity) {
        try {
            CheckStock(quantity);
        } catch (StockException) {
            sum++;
        }
    }

    static void Answer() {
        var count = typeof(Exception).GetMethod("GetExceptionCount",
                                                BindingFlags.NonPublic | BindingFlags.Static);
        while (Console.ReadLine() != null)
            Console.WriteLine($"times {total} {parsing} {checking} {count.Invoke(null, null)}");
    }

    static void Main(string[] words) {
        isCalm = words.Length > 0;
        new Thread(Answer) { IsBackground = true }.Start();
        for (int round = 0;; round++) {
            long start = Now();
            Compute();
            Allocate();
            long worked = Now();
            for (int turn = 0; turn < 100; turn++)
                sum += ParseQty(isCalm ? "1" : "x");
            long parsed = Now();
            for (int turn = 0; turn < 50; turn++)
                Reserve(isCalm ? 1 : -1);
            long end = Now();
            total += end - start;
            parsing += parsed - worked;
            checking += end - parsed;
            if (round == 3)
                Console.WriteLine("ready");
        }
    }
}
