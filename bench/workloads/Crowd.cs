// Compiles 100,000 methods, and then one more every 5 ms while it keeps busy. For each line of its
// input, it prints the milliseconds that the slowest of those took since the line before.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

static class Crowd
{
    const int Count = 100000;
    const int Spares = 40000;
    const int MethodsInAType = 100;
    static long slowest;

    static IEnumerable<RuntimeMethodHandle> Emit(int count)
    {
        ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new("Generated"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Generated");
        for (int number = 0; number < count / MethodsInAType; number++)
        {
            TypeBuilder type = module.DefineType($"Shop.Generated.Crowd{number}");
            for (int index = 0; index < MethodsInAType; index++)
                type.DefineMethod($"Method{index}", MethodAttributes.Public | MethodAttributes.Static)
                    .GetILGenerator().Emit(OpCodes.Ret);
            foreach (MethodInfo method in type.CreateType().GetMethods(BindingFlags.Public | BindingFlags.Static))
                yield return method.MethodHandle;
        }
    }

    static void Answer()
    {
        while (Console.ReadLine() != null)
            Console.WriteLine(Interlocked.Exchange(ref slowest, 0) * 1000.0 / Stopwatch.Frequency);
    }

    static void Main()
    {
        var methods = new List<RuntimeMethodHandle>(Emit(Count + Spares));
        methods.GetRange(0, Count).ForEach(RuntimeHelpers.PrepareMethod);
        Console.WriteLine("ready");
        new Thread(Answer) { IsBackground = true }.Start();
        foreach (RuntimeMethodHandle method in methods.GetRange(Count, Spares))
        {
            long start = Stopwatch.GetTimestamp();
            RuntimeHelpers.PrepareMethod(method);
            long end = Stopwatch.GetTimestamp();
            slowest = Math.Max(slowest, end - start);
            while (Stopwatch.GetTimestamp() < end + Stopwatch.Frequency / 200) { }
        }
    }
}
