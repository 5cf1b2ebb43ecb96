// Runs methods of every kind, and prints what the runtime's own events call them. A line has the
// address, the size, the kind, the module and the name. The module is "?" if no event gave it.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.RegularExpressions;
using System.Threading;

class Listener : EventListener
{
    const EventKeywords LoaderJitAndEntryPoints = (EventKeywords)0x2000000018;
    public static readonly ConcurrentQueue<string> Lines = new();
    public static readonly ManualResetEventSlim HasAll = new();
    static readonly Dictionary<ulong, string> modules = new();

    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "Microsoft-Windows-DotNETRuntime")
            EnableEvents(source, EventLevel.Verbose, LoaderJitAndEntryPoints);
    }

    protected override void OnEventWritten(EventWrittenEventArgs data)
    {
        object Field(string name) => data.Payload[data.PayloadNames.IndexOf(name)];
        string Name() => $"{Field("MethodNamespace")}.{Field("MethodName")}";
        if (data.EventId == 152)
            modules[(ulong)Field("ModuleID")] = Path.GetFileName((string)Field("ModuleILPath"));
        if (data.EventId == 159)
            Lines.Enqueue($"{Field("EntryPoint")}\t1\tprecompiled\t?\t{Name()}");
        if (data.EventId != 143)
            return;
        string module = modules.GetValueOrDefault((ulong)Field("ModuleID"), "?");
        string kind = ((uint)Field("MethodFlags") & 0x10) != 0 ? "helper" : "compiled";
        Lines.Enqueue($"{Field("MethodStartAddress")}\t{Field("MethodSize")}\t{kind}\t{module}\t{Name()}");
        if (Name() == "Methods.Last")
            HasAll.Set();
    }
}

namespace Läger.Shelves
{
    public struct Pair<A, B>
    {
        public class Slot<C> : List<C>
        {
            public override string ToString() => $"{typeof(A)}{Count}";
        }
    }

    public interface IPriced
    {
        int Price() => 1;
    }

    public struct Item : IPriced
    {
        public static int Run() => new List<Item> { default }.Select(item => item.GetHashCode()).Sum();
    }
}

static class Methods
{
    static readonly List<object> kept = new();

    [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
    delegate bool Callback(string text);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Last() { }

    static void Define(TypeBuilder type, string name)
    {
        var attributes = MethodAttributes.Public | MethodAttributes.Static;
        type.DefineMethod(name, attributes).GetILGenerator().Emit(OpCodes.Ret);
    }

    // Two types get their methods in turn, so that the table of methods is out of order.
    static void Emit(string name, AssemblyBuilderAccess access, int count)
    {
        var module = AssemblyBuilder.DefineDynamicAssembly(new(name), access).DefineDynamicModule(name);
        TypeBuilder outer = module.DefineType($"{name}.Odd[name]+", TypeAttributes.Public);
        TypeBuilder inner = outer.DefineNestedType("Inner", TypeAttributes.NestedPublic);
        for (int number = 0; number < count; number++)
            Define(number % 2 == 0 && number < 8 ? outer : inner, $"Emitted{number}");
        foreach (Type type in new[] { outer.CreateType(), inner.CreateType() })
        {
            kept.Add(type);
            var methods = type.GetMethods().Where(method => method.IsStatic).ToArray();
            for (int index = 0; index < methods.Length; index += 1 + methods.Length / 20)
                RuntimeHelpers.PrepareMethod(methods[index].MethodHandle);
        }
    }

    static void RunCopy(Assembly copy)
    {
        kept.Add(copy);
        copy.GetType("Läger.Shelves.Item").GetMethod("Run").Invoke(null, null);
    }

    static void RunAll()
    {
        new Läger.Shelves.Pair<int, string>.Slot<KeyValuePair<long, object>>().ToString();
        ((Läger.Shelves.IPriced)new Läger.Shelves.Item()).Price();
        kept.Add(Expression.Lambda<Func<int>>(Expression.Constant(1)).Compile());
        kept.Add(new Regex("a+(b|c)", RegexOptions.Compiled));
        ((Regex)kept[^1]).IsMatch("aab");
        Callback callback = text => text.Length > 0;
        kept.Add(callback);
        unsafe
        {
            byte empty = 0;
            ((delegate* unmanaged[Cdecl]<byte*, int>)Marshal.GetFunctionPointerForDelegate(callback))(&empty);
        }
        Emit("Lasting", AssemblyBuilderAccess.Run, 17000);
        Emit("Passing", AssemblyBuilderAccess.RunAndCollect, 10);

        string path = typeof(Methods).Assembly.Location;
        RunCopy(Assembly.Load(File.ReadAllBytes(path)));
        File.Copy(path, path = Path.Combine(Path.GetDirectoryName(path), "Renamed.dll"), true);
        var context = new AssemblyLoadContext("plugin", isCollectible: true);
        kept.Add(context);
        RunCopy(context.LoadFromAssemblyPath(path));
        // Wine cannot load precompiled code from bytes.
        if (OperatingSystem.IsWindows())
            return;
        path = Path.Combine(RuntimeEnvironment.GetRuntimeDirectory(), "System.Web.HttpUtility.dll");
        Assembly.Load(File.ReadAllBytes(path)).GetType("System.Web.HttpUtility")
            .GetMethod("UrlPathEncode").Invoke(null, new object[] { "a b" });
    }

    static void Main()
    {
        using var listener = new Listener();
        // Whatever the collector frees would leave its address to another name.
        GC.TryStartNoGCRegion(200 << 20);
        RunAll();
        Last();
        Listener.HasAll.Wait();
        using (var output = new StreamWriter(Console.OpenStandardOutput()))
        {
            foreach (string line in Listener.Lines.ToArray())
                output.WriteLine(line);
            output.WriteLine($"ready {Environment.ProcessId}");
        }
        Thread.Sleep(Timeout.Infinite);
    }
}
