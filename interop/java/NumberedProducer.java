import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLongArray;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes 0, 1, 2 and so on to every partition of some topics, from one producer, until its input
 * closes. Any failed send ends it with status 1.
 *
 * <p>Usage: NumberedProducer TOPIC,TOPIC... bootstrap.servers=ADDRESS [SETTING=VALUE]...
 *
 * <p>It prints "acked N" whenever every partition has had another hundred records acknowledged,
 * and at the end "sent N" (to each partition) and "retried N" (records in all).
 */
public final class NumberedProducer {
    private static final int REPORT_EVERY = 100;

    public static void main(String[] args) throws InterruptedException {
        Future<Void> stop = Programs.endOfInput();
        try (var producer = new KafkaProducer<>(Programs.settings(args), new StringSerializer(), new StringSerializer())) {
            List<PartitionInfo> partitions = new ArrayList<>();
            for (String topic : args[0].split(",")) {
                partitions.addAll(producer.partitionsFor(topic));
            }
            var acked = new AtomicLongArray(partitions.size());
            long sent = 0;
            long reported = 0;
            for (; !stop.isDone(); sent++) {
                for (int i = 0; i < partitions.size(); i++) {
                    send(producer, partitions.get(i), sent, acked, i);
                }
                if (least(acked) >= reported + REPORT_EVERY) {
                    reported = least(acked);
                    System.out.println("acked " + reported);
                }
                Thread.sleep(1); // keeps requests in flight without filling the disk
            }
            producer.flush();
            System.out.println("sent " + sent);
            System.out.println("retried " + retries(producer));
        }
    }

    private static void send(KafkaProducer<String, String> producer, PartitionInfo to, long number, AtomicLongArray acked, int index) {
        producer.send(new ProducerRecord<>(to.topic(), to.partition(), null, Long.toString(number)), (metadata, error) -> {
            if (error != null) {
                System.err.printf("record %d for %s-%d failed: %s%n", number, to.topic(), to.partition(), error);
                Runtime.getRuntime().halt(1);
            }
            acked.incrementAndGet(index);
        });
    }

    private static long least(AtomicLongArray counts) {
        long least = Long.MAX_VALUE;
        for (int i = 0; i < counts.length(); i++) {
            least = Math.min(least, counts.get(i));
        }
        return least;
    }

    private static long retries(KafkaProducer<?, ?> producer) {
        return producer.metrics().values().stream()
                .filter(m -> m.metricName().group().equals("producer-metrics") && m.metricName().name().equals("record-retry-total"))
                .mapToLong(m -> ((Number) m.metricValue()).longValue())
                .sum();
    }
}
