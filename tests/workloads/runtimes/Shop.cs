// Main calls Checkout, which calls a method that is too small to get a frame pointer.
// With an argument it does that through a callback from C, or from an exception's handler, or it
// churns dynamic methods or collectible assemblies.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Reflection;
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

// Whoever enumerates it disposes of it in a handler.
class Failing : IEnumerable<string>, IEnumerator<string>
{
    public IEnumerator<string> GetEnumerator() => this;
    IEnumerator IEnumerable.GetEnumerator() => this;
    public string Current => "";
    object IEnumerator.Current => "";
    public bool MoveNext() => throw new InvalidOperationException();
    public void Reset() { }
    public void Dispose() => Shop.Sink += Shop.Checkout(Shop.Checkout(1));
}

public static class Shop
{
    // Most jobs are gone before stackout reads them. One in so many runs long enough to be named.
    const int LongJobInterval = 23;
    const int LongJobRuns = 40;
    public static long Sink;

    delegate int Comparer(IntPtr first, IntPtr second);

    [DllImport("libc")]
    static extern void qsort(int[] items, nint count, nint size, Comparer comparer);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Tax(long value) => ((value * value + 1) * value + 2) * value / 7 * value % 1009;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Checkout(long value)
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

    static void EmitJob(ILGenerator code)
    {
        code.Emit(OpCodes.Ldarg_0);
        for (int call = 0; call < 10; call++)
            code.Emit(OpCodes.Call, ((Func<long, long>)Checkout).Method);
        code.Emit(OpCodes.Neg);
        code.Emit(OpCodes.Ret);
    }

    static MethodInfo DynamicJob(string name)
    {
        var method = new DynamicMethod(name, typeof(long), new[] { typeof(long) }, typeof(Shop));
        EmitJob(method.GetILGenerator());
        return method;
    }

    static MethodInfo CollectibleJob(string name)
    {
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new("Plugin"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Plugin").DefineType(name);
        var attributes = MethodAttributes.Public | MethodAttributes.Static;
        EmitJob(type.DefineMethod("Run", attributes, typeof(long), new[] { typeof(long) }).GetILGenerator());
        return type.CreateType().GetMethod("Run");
    }

    // JobN_K is only ever run from ViaK. With "twins" there are only two names.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Churn(int count, string mode)
    {
        string name = $"Job{(mode == "twins" ? 0 : count)}_{count % 2}";
        var job = (mode == "plugins" ? CollectibleJob(name) : DynamicJob(name)).CreateDelegate<Func<long, long>>();
        for (int runs = count % LongJobInterval == 0 ? LongJobRuns : 1; runs > 0; runs--)
            Sink = count % 2 == 0 ? Via0(job) : Via1(job);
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
                Sink = Cart<string>.Sort(words);
            else if (mode == "handler")
                try { string.Join(",", new Failing()); } catch (InvalidOperationException) { }
            else if (mode != "")
                Churn(count, mode);
            else
                Sink = Checkout(Sink);
            if (count == 100)
                Console.WriteLine("ready");
        }
    }
}
