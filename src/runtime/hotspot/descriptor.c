/* What the rest of the program knows about Java. */
#include "base/glob.h"
#include "runtime/hotspot/hotspot.h"

#define CONCURRENT "java.util.concurrent."
#define LOCKS CONCURRENT "locks."
#define SPRING " org.springframework."
#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"

/* clang-format off */
#define AWAITS(method, name) \
    {CONCURRENT method, WAIT_CONDITION, RULE_AWAITS | RULE_MAY_LOCK, name, NULL}
#define LIBRARY_AWAITS(methods, name) \
    {methods, WAIT_CONDITION, RULE_AWAITS | RULE_MAY_LOCK | RULE_STICKS, name, NULL}

static const struct wait_rule wait_rules[] = {
    /* Calls that wait for work, through whatever queue */
    {CONCURRENT "ThreadPoolExecutor.getTask " CONCURRENT "ForkJoinPool.awaitWork "
     "org.apache.tomcat.util.threads.ThreadPoolExecutor.getTask "
     "org.apache.catalina.core.StandardServer.await "
     "org.eclipse.jetty.*.idleJobPoll org.eclipse.jetty.*ReservedThread.*ait* "
     "io.netty.*EventExecutor.takeTask io.netty.*HashedWheelTimer$Worker.waitForNextTick "
     "org.jboss.threads.EnhancedQueueExecutor$PoolThreadNode.park "
     "org.glassfish.grizzly.threadpool.*Worker.getTask com.lmax.disruptor.*WaitStrategy.waitFor "
     "akka.*.LightArrayRevolverScheduler.waitNanos *.pekko.*.LightArrayRevolverScheduler.waitNanos "
     "kotlinx.coroutines.scheduling.CoroutineScheduler$Worker.park",
     WAIT_OTHER, RULE_POOL | RULE_STICKS, NULL, NULL},
    /* Loops that wait for work in their own body, and also run it */
    {"java.util.TimerThread.mainLoop " CONCURRENT "DelayScheduler.loop "
     "org.apache.catalina.core.ContainerBase$ContainerBackgroundProcessor.run "
     "org.apache.coyote.AbstractProtocol$AsyncTimeout.run "
     "org.apache.tomcat.util.net.AprEndpoint$*.run org.apache.juli.AsyncFileHandler$*Thread.run "
     "org.jboss.threads.EnhancedQueueExecutor$*.run io.netty.*ThreadDeathWatcher$Watcher.run "
     "akka.dispatch.forkjoin.ForkJoinPool.scan akka.dispatch.forkjoin.ForkJoinPool.idleAwaitWork "
     "kotlinx.coroutines.DefaultExecutor.run ch.qos.logback.core.AsyncAppenderBase$Worker.run "
     "org.quartz.simpl.SimpleThreadPool$WorkerThread.run org.quartz.core.QuartzSchedulerThread.run "
     "org.apache.http.impl.client.IdleConnectionEvictor$1.run "
     "com.alibaba.druid.pool.DruidDataSource$*ConnectionThread.run",
     WAIT_OTHER, RULE_POOL, NULL, NULL},
    {"java.lang.ref.*ReferenceQueue.remove* java.lang.ref.Reference.waitForReferencePendingList "
     "java.lang.VirtualThread.takeVirtualThreadListToUnblock "
     "sun.nio.fs.AbstractWatchService.take sun.nio.fs.AbstractWatchService.poll",
     WAIT_CONDITION, RULE_POOL, NULL, NULL},
    /* Waits for threads, or for the whole server, to end */
    {"java.lang.Thread.join " CONCURRENT "*.awaitTermination", WAIT_CONDITION, RULE_JOINS, NULL, NULL},
    {"org.eclipse.jetty.server.Server.join org.eclipse.jetty.*ThreadPool.join "
     "org.springframework.boot.*.NettyWebServer$1.run reactor.netty.*.bindUntilJavaShutdown "
     "io.quarkus.runtime.ApplicationLifecycleManager.waitForExit "
     "io.grpc.internal.ServerImpl.awaitTermination",
     WAIT_CONDITION, RULE_JOINS | RULE_STICKS, NULL, NULL},

    AWAITS("FutureTask.get", "Future.get"),
    AWAITS("CompletableFuture.get", "CompletableFuture.get"),
    AWAITS("CompletableFuture.join", "CompletableFuture.join"),
    AWAITS("ForkJoinTask.get", "ForkJoinTask.get"),
    AWAITS("ForkJoinTask.join", "ForkJoinTask.join"),
    AWAITS("ForkJoinTask.invoke", "ForkJoinTask.invoke"),
    AWAITS("ForkJoinTask.invokeAll", "ForkJoinTask.invokeAll"),
    AWAITS("ForkJoinPool.invoke", "ForkJoinPool.invoke"),
    AWAITS("*.invokeAll", "ExecutorService.invokeAll"),
    AWAITS("*.invokeAny", "ExecutorService.invokeAny"),
    AWAITS("ExecutorCompletionService.take", "CompletionService.take"),
    AWAITS("StructuredTaskScope*.join*", "StructuredTaskScope.join"),
    AWAITS("CountDownLatch.await", "CountDownLatch.await"),
    AWAITS("CyclicBarrier.await", "CyclicBarrier.await"),
    AWAITS("Phaser.arriveAndAwaitAdvance", "Phaser.arriveAndAwaitAdvance"),
    AWAITS("Phaser.awaitAdvance*", "Phaser.awaitAdvance"),
    AWAITS("Exchanger.exchange", "Exchanger.exchange"),
    AWAITS("Semaphore.acquire*", "Semaphore.acquire"),
    AWAITS("Semaphore.tryAcquire", "Semaphore.tryAcquire"),
    AWAITS("*Queue.put", "BlockingQueue.put"),
    AWAITS("*Queue.offer", "BlockingQueue.offer"),
    /* Only its caller tells whether the queue holds work, results or connections. */
    {CONCURRENT "*Queue.take " CONCURRENT "*Deque.take*",
     WAIT_CONDITION, RULE_MAY_LOCK, "BlockingQueue.take", NULL},
    {CONCURRENT "*Queue.poll " CONCURRENT "*Deque.poll*",
     WAIT_CONDITION, RULE_MAY_LOCK, "BlockingQueue.poll", NULL},
    LIBRARY_AWAITS("jdk.internal.net.http.HttpClient*.send", "HttpClient.send"),
    LIBRARY_AWAITS("com.google.common.util.concurrent.AbstractFuture*.get "
                   "io.netty.*.AbstractFuture.get io.netty.*.DefaultPromise.get", "Future.get"),
    LIBRARY_AWAITS("io.netty.*Promise.await* io.netty.*Promise.sync*", "Future.await"),
    LIBRARY_AWAITS("reactor.core.publisher.Mono.block*", "Mono.block"),
    LIBRARY_AWAITS("reactor.core.publisher.Flux.block*", "Flux.block"),
    /* A pool of connections has none left. */
    LIBRARY_AWAITS("com.zaxxer.hikari.*.ConcurrentBag.borrow io.agroal.*.handlerFromSharedCache "
                   "org.apache.tomcat.jdbc.pool.ConnectionPool.borrowConnection "
                   "org.apache.*.dbcp*.PoolingDataSource.getConnection "
                   "com.mchange.v2.resourcepool.BasicResourcePool.awaitAvailable "
                   "com.alibaba.druid.pool.DruidDataSource.????Last", "DataSource.getConnection"),
    LIBRARY_AWAITS("org.apache.*.Generic*ObjectPool.borrowObject", "ObjectPool.borrowObject"),
    LIBRARY_AWAITS("org.apache.http.impl.conn.Pooling*ConnectionManager.leaseConnection "
                   "org.apache.hc.client5.*.PoolingHttpClientConnectionManager$*.get",
                   "ConnectionManager.leaseConnection"),

    {"java.lang.Thread.sleep* JVM_Sleep*", WAIT_SLEEP, 0, "Thread.sleep", NULL},
    {LOCKS "ReentrantLock.lock* " LOCKS "ReentrantLock.tryLock",
     WAIT_LOCK, RULE_BY_SITE, "ReentrantLock", NULL},
    {LOCKS "ReentrantReadWriteLock$WriteLock.lock*",
     WAIT_LOCK, RULE_BY_SITE | RULE_AWAITS_READERS, "ReentrantReadWriteLock", NULL},
    {LOCKS "ReentrantReadWriteLock$*Lock.lock* " LOCKS "ReentrantReadWriteLock$*Lock.tryLock",
     WAIT_LOCK, RULE_BY_SITE, "ReentrantReadWriteLock", NULL},
    {LOCKS "StampedLock.*Lock*", WAIT_LOCK, RULE_BY_SITE, "StampedLock", NULL},
    {"java.lang.Object.wait* JVM_MonitorWait", WAIT_CONDITION, 0, "Object.wait", NULL},
    {LOCKS "*$ConditionObject.await*", WAIT_CONDITION, 0, "Condition.await", NULL},
    {LOCKS "LockSupport.park* *.misc.Unsafe.park", WAIT_CONDITION, 0, "LockSupport.park", NULL},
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

/* The stubs are those of opto/runtime.cpp and c1/c1_Runtime1.hpp, in src/hotspot/share. */
static const struct throw_rule throw_rules[] = {
    {"*Exception.<init> java.*Error.<init> java.lang.Throwable.<init>",
     THROW_RAISES, THROW_NAMES_TYPE, NULL},
    {"java.*Exception.for* java.lang.Throwable.fillInStackTrace JVM_FillInStackTrace "
     "java_lang_Throwable::fill_in_stack_trace* Exceptions::_throw* Exceptions::new_exception "
     "InterpreterRuntime::create_*exception InterpreterRuntime::throw_* SharedRuntime::throw_* "
     "Runtime1::throw_* jni_Throw*",
     THROW_RAISES, 0, NULL},
    {"OptoRuntime::handle_exception_C* OptoRuntime::rethrow_C Runtime1::exception_handler_for_pc "
     "InterpreterRuntime::exception_handler_for_exception "
     "SharedRuntime::*exception_handler_for_return_address",
     THROW_UNWINDS, 0, NULL},
    {"ExceptionBlob _rethrow_Java C2?Runtime?rethrow* *handle_exception* *unwind_exception* "
     "*forward_exception*", THROW_UNWINDS, 0, "[java]"},
    {0},
};
/* clang-format on */

static const struct gc_code gc_code = {
    .threads = "GC?Thread* G1?* ZWorker* ZDriver* XWorker* XDriver* Shenandoah* CMS?* VM?Thread",
    .workers =
        "GangWorker::* GCTaskThread::run ConcurrentMark*Thread::run ConcurrentG1*Thread::run",
    .allocators =
        "OptoRuntime::new_* OptoRuntime::multianewarray* Runtime1::new_* "
        "InterpreterRuntime::_new InterpreterRuntime::*newarray MemAllocator::* "
        "*Klass::allocate* *new_array_* *new_instance_* *new_type_array* *new_object_array*",
    .stalls = "JVM_GC *::mem_allocate* *::attempt_allocation_slow *::attempt_allocation_humongous "
              "*::do_collection_pause G1CollectedHeap::*collect* ?PageAllocator::alloc_page* "
              "Shenandoah*::handle_alloc_failure ShenandoahPacer::* GC*ocker::*",
    .safepoints = "Safepoint*::block* SafepointMechanism::process* "
                  "SafepointSynchronize::handle_polling_page_exception",
};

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
    /* A class does not say which JAR it came from, so these are the best known. Compiled JSPs are
     * in org.apache.jsp, and Spring's sample applications in org.springframework.samples. */
    .installed_packages =
        "jakarta.* kotlin kotlin.* kotlinx.* scala scala.* groovy.* org.codehaus.groovy.* "
        "clojure.* "
        /* Servers and frameworks */
        "org.apache.catalina* org.apache.coyote* org.apache.tomcat* org.apache.jasper* "
        "org.apache.juli* org.apache.naming* org.apache.el org.apache.el.* org.eclipse.jetty.* "
        "io.undertow* org.xnio* org.jboss.* org.wildfly.* org.glassfish.* io.netty.* io.vertx.* "
        "io.quarkus.* io.micronaut.* io.grpc* akka.* org.apache.pekko.* reactor.* io.reactivex* "
        "org.apache.cxf.* org.apache.struts2* org.quartz*" SPRING "amqp*" SPRING "aop*" SPRING
        "batch*" SPRING "beans*" SPRING "boot*" SPRING "cache*" SPRING "cglib*" SPRING
        "cloud*" SPRING "context*" SPRING "core*" SPRING "dao*" SPRING "data*" SPRING "http*" SPRING
        "integration*" SPRING "jdbc*" SPRING "jms*" SPRING "kafka*" SPRING "messaging*" SPRING
        "orm*" SPRING "retry*" SPRING "scheduling*" SPRING "security*" SPRING "transaction*" SPRING
        "util*" SPRING "web*"
        /* Databases: drivers, pools and mappers */
        " org.postgresql* com.mysql.* org.mariadb.* oracle.* com.microsoft.sqlserver.* "
        "com.ibm.db2.* org.h2 org.h2.* org.hsqldb* org.sqlite* com.mongodb* com.datastax.* "
        "redis.clients.* io.lettuce.* org.redisson* com.zaxxer.* com.mchange.* com.alibaba.druid* "
        "io.agroal.* org.hibernate* org.eclipse.persistence.* org.apache.ibatis.* org.mybatis.* "
        "org.jooq* "
        /* Clients, logging and utilities */
        "org.apache.http org.apache.http.* org.apache.hc.* okhttp3* okio* feign feign.* "
        "org.apache.kafka.clients* org.apache.kafka.common* com.rabbitmq.* com.amazonaws* "
        "software.amazon.* org.slf4j* ch.qos.logback.* org.apache.log4j* org.apache.logging.* "
        "io.micrometer.* io.opentelemetry.* org.apache.commons.* com.google.common.* "
        "com.google.gson* com.google.inject* com.google.protobuf* com.fasterxml.* "
        "com.github.benmanes.caffeine.* com.lmax.disruptor* org.aspectj.* net.bytebuddy*",
    .has_no_scripts = true,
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
                        "Service?Thread Monitor?Deflati* Signal?Dispatch* Notification?Th* "
                        "DestroyJavaVM Attach?Listener",
    .has_monitors = true,
    .gc_code = &gc_code,

    .throw_rules = throw_rules,

    .numberings = numberings,
    .has_source_folders_by_package = true,
    .firefox_colour = "green",
};
