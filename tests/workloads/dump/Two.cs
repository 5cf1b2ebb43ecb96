// One thread blocks and one spins.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

static class Two
{
    static volatile int count;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hold()
    {
        Console.WriteLine("ready");
        Thread.Sleep(1000000);
        count = 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spin()
    {
        while (true)
            count++;
    }

    static void Main()
    {
        new Thread(Hold).Start();
        Spin();
    }
}
