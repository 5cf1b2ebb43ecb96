// Threads that block for ever, each in a known way. It is ready once they all do.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

class Account { }
class Ledger { }
class Mailbox { }

static class Owners
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static readonly List<Thread> threads = new List<Thread>();
    static readonly ManualResetEvent never = new ManualResetEvent(false);

    static void AwaitBlocked(Thread thread)
    {
        while ((thread.ThreadState & (ThreadState.WaitSleepJoin | ThreadState.Stopped)) == 0)
            Thread.Sleep(1);
    }

    // The thread's first wait must be the one that it is started for.
    static Thread Start(string name, Action action)
    {
        var thread = new Thread(() => action()) { Name = name, IsBackground = true };
        thread.Start();
        AwaitBlocked(thread);
        threads.Add(thread);
        return thread;
    }

    [MethodImpl(Apart)]
    static void Keep(object gate)
    {
        lock (gate) never.WaitOne();
    }

    [MethodImpl(Apart)]
    static void Enter(object gate)
    {
        lock (gate) { }
    }

    [MethodImpl(Apart)]
    static void Receive(object gate)
    {
        lock (gate) Monitor.Wait(gate);
    }

    [MethodImpl(Apart)]
    static void Transfer(object from, object to, CountdownEvent held, CountdownEvent passed)
    {
        lock (from)
        {
            held.Signal();
            held.Wait();
            passed.Signal();
            lock (to) { }
        }
    }

    static void Cycle(string name, int count, Func<object> create, Action<object, object, CountdownEvent, CountdownEvent> transfer)
    {
        var gates = new object[count];
        for (int index = 0; index < count; index++) gates[index] = create();
        CountdownEvent held = new CountdownEvent(count), passed = new CountdownEvent(count);
        for (int index = 0; index < count; index++)
        {
            object from = gates[index], to = gates[(index + 1) % count];
            Start(name + index, () => transfer(from, to, held, passed));
        }
        passed.Wait();
    }

#if NET9_0_OR_GREATER
    [MethodImpl(Apart)]
    static void TransferByLock(object from, object to, CountdownEvent held, CountdownEvent passed)
    {
        using (((Lock)from).EnterScope())
        {
            held.Signal();
            held.Wait();
            passed.Signal();
            using (((Lock)to).EnterScope()) { }
        }
    }
#endif

    static void Main()
    {
        Cycle("pair", 2, () => new Account(), Transfer);
        Cycle("trio", 3, () => new object(), Transfer);
#if NET9_0_OR_GREATER
        Cycle("lock", 2, () => new Lock(), TransferByLock);
#endif

        var ledger = new Ledger();
        Start("keeper", () => Keep(ledger));
        Start("reader", () => Enter(ledger));
        Start("patient", () => Monitor.TryEnter(ledger, int.MaxValue));

        var mailbox = new Mailbox();
        Start("pulsed", () => Receive(mailbox));
        using (var sent = new ManualResetEvent(false))
        {
            Start("sender", () => { lock (mailbox) { Monitor.Pulse(mailbox); sent.Set(); never.WaitOne(); } });
            sent.WaitOne();
        }

        var table = new ReaderWriterLockSlim();
        Start("writer", () => { table.EnterWriteLock(); never.WaitOne(); });
        Start("viewer", () => table.EnterReadLock());

        // A lock that is not contended lies in the object's header, unless a hash code does.
        object hashed = new object();
        hashed.GetHashCode();
        Start("thin", () => { var gate = new object(); lock (gate) Keep(gate); });
        Start("inflated", () => Keep(hashed));
        Start("nested", () => { lock (new Ledger()) Receive(new object()); });
        Start("unpulsed", () => Receive(new object()));
        Start("done", () => { var gate = new object(); lock (gate) { } never.WaitOne(); GC.KeepAlive(gate); });

        // It once waited for the lock that "second" keeps, and that is still in its stack's memory.
        var former = new Account();
        using (var left = new ManualResetEvent(false))
        {
            lock (former)
                Start("first", () => { Enter(former); left.Set(); never.WaitOne(); });
            left.WaitOne();
        }
        Start("second", () => Keep(former));
        Start("third", () => Enter(former));

        // A new thread would take over the id of one that has ended, and with it the lock.
        Account orphan = new Account(), contended = new Account();
        using (ManualResetEvent leave = new ManualResetEvent(false), gone = new ManualResetEvent(false))
        {
            Thread leaver = Start("leaver", () => { Monitor.Enter(contended); Monitor.Enter(orphan); leave.WaitOne(); });
            Start("early", () => Enter(contended));
            var enters = new CountdownEvent(1);
            Start("late", () => { gone.WaitOne(); enters.Signal(); Enter(orphan); });
            leave.Set();
            leaver.Join();
            gone.Set();
            enters.Wait();
        }

        GC.Collect();
        threads.ForEach(AwaitBlocked);
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}
