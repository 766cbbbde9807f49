import java.io.FileReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * For each file of client settings, all at once, writes to some topics and reads the records back
 * in a group, committing as it goes.
 *
 * <p>Usage: SecuredClients TOPIC,TOPIC... FILE...
 *
 * <p>A file's group.id names it in the output. If it has test.seconds=A,B,C, the clients work for A
 * seconds, write nothing for B, and work for C. The output has a line for each file: "NAME ok
 * disconnects=N retries=N logins=N", the last being repeated logins, or "NAME refused EXCEPTION".
 */
public final class SecuredClients {
    public static void main(String[] args) throws Exception {
        List<String> topics = List.of(args[0].split(","));
        List<Callable<String>> runs = new ArrayList<>();
        for (String file : List.of(args).subList(1, args.length)) {
            Properties settings = new Properties();
            try (var reader = new FileReader(file)) {
                settings.load(reader);
            }
            runs.add(() -> settings.getProperty("group.id") + " " + outcome(topics, settings));
        }
        var threads = Executors.newCachedThreadPool();
        try {
            for (Future<String> run : threads.invokeAll(runs)) {
                System.out.println(run.get());
            }
        } finally {
            threads.shutdown();
        }
    }

    private static String outcome(List<String> topics, Properties settings) throws Exception {
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(topics);
            String name = settings.getProperty("group.id");
            String[] phases = settings.getProperty("test.seconds", "0").split(",");
            echo(producer, consumer, topics, name);
            for (int phase = 0; phase < phases.length; phase++) {
                long end = System.nanoTime() + Duration.ofSeconds(Long.parseLong(phases[phase])).toNanos();
                while (System.nanoTime() < end) {
                    if (phase % 2 == 0) {
                        echo(producer, consumer, topics, name);
                    }
                    Thread.sleep(50);
                }
            }
            var metrics = List.of(producer.metrics(), consumer.metrics());
            return String.format("ok disconnects=%d retries=%d logins=%d", total(metrics, "connection-close-total"),
                    total(metrics, "record-retry-total"), total(metrics, "successful-reauthentication-total"));
        } catch (ExecutionException e) {
            if (e.getCause() instanceof AuthenticationException refusal) {
                return "refused " + refusal.getClass().getSimpleName();
            }
            throw e;
        }
    }

    private static void echo(KafkaProducer<String, String> producer, KafkaConsumer<String, String> consumer, List<String> topics, String name)
            throws Exception {
        Set<String> unread = new HashSet<>();
        for (String topic : topics) {
            String value = name + " " + topic + " " + System.nanoTime();
            producer.send(new ProducerRecord<>(topic, value)).get();
            unread.add(value);
        }
        while (!unread.isEmpty()) {
            consumer.poll(Duration.ofMillis(100)).forEach(record -> unread.remove(record.value()));
        }
        consumer.commitSync();
    }

    private static long total(List<? extends Map<MetricName, ? extends Metric>> clients, String name) {
        return clients.stream().flatMap(metrics -> metrics.values().stream())
                .filter(m -> m.metricName().name().equals(name) && !m.metricName().tags().containsKey("topic"))
                .mapToLong(m -> ((Number) m.metricValue()).longValue())
                .sum();
    }
}
