import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** The task workloads on Java's fixed ThreadPoolExecutor. Prints each one's name and median nanoseconds per task. */
public final class PoolBenchmark {
    private interface Load {
        void start(ExecutorService pool, LongAdder done) throws Exception;
    }

    private static double time(int workers, long counted, long tasks, Load load) throws Exception {
        return time(Executors.newFixedThreadPool(workers), counted, tasks, load);
    }

    private static double time(ExecutorService pool, long counted, long tasks, Load load) throws Exception {
        LongAdder done = new LongAdder();
        long start = System.nanoTime();
        load.start(pool, done);
        while (done.sum() < counted) LockSupport.parkNanos(100_000);
        double each = (double) (System.nanoTime() - start) / tasks;
        pool.shutdown();
        return each;
    }

    /** A pool with no queue, whose producer waits for a free worker. */
    private static ExecutorService handoff(int workers) {
        return new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, new SynchronousQueue<>(), (task, pool) -> {
            try {
                pool.getQueue().put(task);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
    }

    private static double flood(int producers, ExecutorService target, int tasks) throws Exception {
        return time(target, tasks, tasks, (pool, done) -> {
            for (int p = 0; p < producers; p++) {
                new Thread(() -> {
                    for (int i = 0; i < tasks / producers; i++) pool.execute(done::increment);
                }).start();
            }
        });
    }

    private static void spawn(ExecutorService pool, LongAdder leaves, int children, int depth) {
        pool.execute(() -> {
            if (depth == 0) leaves.increment();
            else for (int i = 0; i < children; i++) spawn(pool, leaves, children, depth - 1);
        });
    }

    private static void report(String name, Callable<Double> trial) throws Exception {
        for (int warmUp = 0; warmUp < 3; warmUp++) trial.call();
        double[] samples = new double[11];
        for (int i = 0; i < samples.length; i++) samples[i] = trial.call();
        Arrays.sort(samples);
        System.out.println(name + "\t" + samples[5]);
    }

    private static void reportFloods(String name, int producers, int workers) throws Exception {
        report(name, () -> flood(producers, Executors.newFixedThreadPool(workers), 1_000_000));
        report("hand-off " + name, () -> flood(producers, handoff(workers), 20_000));
    }

    public static void main(String[] args) throws Exception {
        reportFloods("flood, 1 producer, 1 worker", 1, 1);
        reportFloods("flood, 1 producer, 2 workers", 1, 2);
        reportFloods("flood, 4 producers, 4 workers", 4, 4);
        report("task tree", () -> time(2, 1 << 19, 2 << 19, (pool, done) -> spawn(pool, done, 2, 19)));
        report("chains", () -> time(2, 8, 1_000_000, (pool, done) -> {
            for (int i = 0; i < 8; i++) spawn(pool, done, 1, 125_000);
        }));
        report("round trip, caller blocks", () -> time(2, 2000, 2000, (pool, done) -> {
            for (int i = 0; i < 2000; i++) pool.submit(done::increment).get();
        }));
    }
}
