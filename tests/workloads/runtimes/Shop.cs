// Main calls Checkout, which calls a method that is too small to get a frame pointer.
// With an argument it does that through a callback from C, or churns dynamic methods.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Cart<T>
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Sort(List<T> items)
    {
        items.Reverse();
        items.Sort();
        return items.Count;
    }
}

static class Shop
{
    static long sink;

    delegate int Comparer(IntPtr first, IntPtr second);

    [DllImport("libc")]
    static extern void qsort(int[] items, nint count, nint size, Comparer comparer);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Tax(long value) => ((value * value + 1) * value + 2) * value / 7 * value % 1009;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Checkout(long value)
    {
        for (int round = 0; round < 20000; round++)
            value = Tax(value + round);
        return value;
    }

    static int Compare(IntPtr first, IntPtr second) => (int)Checkout(1);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Via0(Func<long, long> job) => job(1) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Via1(Func<long, long> job) => job(1) + 1;

    // Method JobN_K is only ever run from ViaK.
    static void Churn(int count)
    {
        var method = new DynamicMethod($"Job{count}_{count % 2}", typeof(long), new[] { typeof(long) },
                                       typeof(Shop));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        for (int call = 0; call < 10; call++)
            code.Emit(OpCodes.Call, ((Func<long, long>)Checkout).Method);
        code.Emit(OpCodes.Neg);
        code.Emit(OpCodes.Ret);
        var job = (Func<long, long>)method.CreateDelegate(typeof(Func<long, long>));
        sink = count % 2 == 0 ? Via0(job) : Via1(job);
        if (count % 3 == 0)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    static void Main(string[] arguments)
    {
        string mode = arguments.Length > 0 ? arguments[0] : "";
        var words = new List<string>();
        for (int number = 0; number < 300; number++)
            words.Add(number.ToString());
        for (int count = 0; ; count++)
        {
            if (mode == "callback")
                qsort(new int[2], 2, 4, Compare);
            else if (mode == "generic")
                sink = Cart<string>.Sort(words);
            else if (mode == "churn")
                Churn(count);
            else
                sink = Checkout(sink);
            if (count == 100)
                Console.WriteLine("ready");
        }
    }
}
