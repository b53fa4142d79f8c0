import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** The task workloads on Java's fixed ThreadPoolExecutor. Prints each one's name and median nanoseconds per task. */
public final class PoolBenchmark {
    private interface Load {
        void start(ExecutorService pool, LongAdder done) throws Exception;
    }

    private static double time(int workers, long counted, long tasks, Load load) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(workers);
        LongAdder done = new LongAdder();
        long start = System.nanoTime();
        load.start(pool, done);
        while (done.sum() < counted) LockSupport.parkNanos(100_000);
        double each = (double) (System.nanoTime() - start) / tasks;
        pool.shutdown();
        return each;
    }

    private static double flood(int producers, int workers) throws Exception {
        int tasks = 1_000_000;
        return time(workers, tasks, tasks, (pool, done) -> {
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

    public static void main(String[] args) throws Exception {
        report("flood, 1 producer, 1 worker", () -> flood(1, 1));
        report("flood, 1 producer, 2 workers", () -> flood(1, 2));
        report("flood, 4 producers, 4 workers", () -> flood(4, 4));
        report("task tree", () -> time(2, 1 << 19, 2 << 19, (pool, done) -> spawn(pool, done, 2, 19)));
        report("chains", () -> time(2, 8, 1_000_000, (pool, done) -> {
            for (int i = 0; i < 8; i++) spawn(pool, done, 1, 125_000);
        }));
        report("round trip, caller blocks", () -> time(2, 2000, 2000, (pool, done) -> {
            for (int i = 0; i < 2000; i++) pool.submit(done::increment).get();
        }));
    }
}
