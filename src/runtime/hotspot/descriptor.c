/* What the rest of the program knows about Java. */
#include "base/glob.h"
#include "runtime/hotspot/hotspot.h"

#define LOCKS "java.util.concurrent.locks."
#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"

/* clang-format off */
static const struct wait_rule wait_rules[] = {
    {"java.util.concurrent.ThreadPoolExecutor.getTask java.util.concurrent.ForkJoinPool.awaitWork "
     "org.apache.tomcat.util.threads.ThreadPoolExecutor.getTask "
     "org.eclipse.jetty.*.idleJobPoll org.eclipse.jetty.*ReservedThread.*ait* "
     "io.netty.*EventExecutor.takeTask", WAIT_OTHER, RULE_POOL | RULE_STICKS, NULL, NULL},
    {"java.lang.ref.ReferenceQueue.remove* java.lang.ref.Reference.waitForReferencePendingList",
     WAIT_CONDITION, RULE_POOL, NULL, NULL},
    {"java.lang.Thread.join", WAIT_CONDITION, RULE_JOINS, NULL, NULL},
    {"java.lang.Thread.sleep* JVM_Sleep*", WAIT_SLEEP, 0, NULL, NULL},
    {LOCKS "ReentrantLock.lock* " LOCKS "ReentrantLock.tryLock",
     WAIT_LOCK, RULE_BY_SITE, "ReentrantLock", NULL},
    {LOCKS "ReentrantReadWriteLock$*Lock.lock* " LOCKS "ReentrantReadWriteLock$*Lock.tryLock",
     WAIT_LOCK, RULE_BY_SITE, "ReentrantReadWriteLock", NULL},
    {LOCKS "StampedLock.*Lock*", WAIT_LOCK, RULE_BY_SITE, "StampedLock", NULL},
    {"java.lang.Object.wait* JVM_MonitorWait " LOCKS "*$ConditionObject.await* "
     LOCKS "LockSupport.park* *.misc.Unsafe.park", WAIT_CONDITION, 0, NULL, NULL},
    {"ObjectMonitor::enter* ObjectMonitor::EnterI ObjectSynchronizer::enter* "
     "*Runtime*::monitorenter* SharedRuntime::complete_monitor_locking_C",
     WAIT_LOCK, RULE_BY_SITE, "monitor", NULL},
    {"Safepoint*::block* SafepointMechanism::process*", WAIT_CONDITION, RULE_INNER, NULL, NULL},
    {"java.net.ServerSocket.accept sun.nio.ch.ServerSocketChannelImpl.accept",
     WAIT_NETWORK, RULE_LISTENS, NULL, NULL},
    {"java.net.Socket.connect java.net.Socket*Stream.read* java.net.Socket*Stream.write "
     "sun.nio.ch.NioSocketImpl.read sun.nio.ch.NioSocketImpl.write "
     "sun.nio.ch.SocketChannelImpl.blocking*", WAIT_NETWORK, 0, NULL, NULL},
    {"sun.nio.ch.SelectorImpl.*elect*", WAIT_POLL, 0, NULL, NULL},
    {"java.lang.*Process*.waitFor*", WAIT_CHILD, 0, NULL, NULL},
    {0},
};
/* clang-format on */

static const struct numbering numberings[] = {
    {"$$Lambda", HEX "$/+x", 0},   {"lambda$", DIGITS, '$'},
    {"$Proxy", DIGITS, 0},         {"jdk.proxy", DIGITS, 0},
    {"MethodAccessor", DIGITS, 0}, {"ConstructorAccessor", DIGITS, 0},
    {"CGLIB$$", HEX, 0},           {0},
};

/* The second of each is OpenJ9. */
static const struct runtime_signature linux_signatures[] = {
    {"libjvm.so*", "java", NULL},
    {"libj9vm*.so*", "java", NULL},
    {0},
};

static const struct runtime_signature windows_signatures[] = {
    {"jvm.dll", "java", NULL},
    {"j9vm*.dll", "java", NULL},
    {0},
};

static const char *system_walk_limit(struct live_process *process)
{
    /* A command that has just been started has not loaded its libraries yet. */
    bool is_java = glob_matches_any("java.exe javaw.exe", process->name, true);
    for (const struct runtime_signature *at = windows_signatures; !is_java && at->pattern; at++) {
        AUTO_FREE char *path = live_find_library(process, at->pattern);
        is_java = path;
    }
    return is_java ? "Windows cannot walk Java's frames" : NULL;
}

const struct runtime_type hotspot_type = {
    .title = "Java",
    .module = {.kind = MODULE_JIT, .path = "[java]", .runtime = 1},

    .libraries = hotspot_libraries,
    .linux_signatures = linux_signatures,
    .windows_signatures = windows_signatures,

    .attach = hotspot_attach,
    .attaches_early = true,
    .needs_stack_bytes = true,
    .needs_plan_for = "the older frames of the virtual threads",
    .system_walk_limit = system_walk_limit,

    .system_libraries = "libjvm.so libjava.so libjli.so libjimage.so libnio.so libnet.so "
                        "jvm.dll java.dll jli.dll jimage.dll nio.dll net.dll",
    .system_packages = "java.* javax.* jdk.* sun.* com.sun.* rt.jar",
    .pdb_advice = "get the JDK's debug symbols from its vendor, then run: "
                  "stackout symbolize FILE --symbols DIR",

    .wait_rules = wait_rules,
    .request_handlers =
        "*.servlet.http.HttpServlet.service org.apache.catalina.connector.CoyoteAdapter.service "
        "org.eclipse.jetty.server.Server.handle io.undertow.server.Connectors.executeRootHandler "
        "com.sun.net.httpserver.Filter$Chain.doFilter io.grpc.stub.ServerCalls$*.onHalfClose "
        "sun.rmi.server.UnicastServerRef.dispatch",
    .pool_workers = "*.ThreadPoolExecutor.runWorker java.util.concurrent.ForkJoinPool.runWorker "
                    "org.eclipse.jetty.*.QueuedThreadPool$Runner.run "
                    "org.jboss.threads.*$ThreadBody.run io.netty.*.SingleThreadEventExecutor$*.run",
    .internal_threads = "VM?Thread VM?Periodic* GC?Thread* G1?* C??CompilerThre* Sweeper?thread "
                        "Service?Thread Monitor?Deflati* Signal?Dispatch* Notification?Th*",
    .has_monitors = true,

    .numberings = numberings,
    .has_source_folders_by_package = true,
    .firefox_colour = "green",
};
