import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Kafka's own client, 3.x or 4.x. See README.md. */
public final class Driver {
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

    public static void main(String[] array) throws Exception {
        List<String> args = List.of(array);
        switch (args.get(0)) {
            case "version" -> version();
            case "create" -> create(args.get(1), args.subList(2, args.size()));
            case "list" -> list(args.get(1));
            case "produce" -> produce(args.get(1));
            case "consume" -> consume(args.get(1), args.get(2), args.subList(3, args.size()));
            default -> throw new IllegalArgumentException(args.get(0));
        }
    }

    private static void version() throws Exception {
        var build = new Properties();
        build.load(Admin.class.getResourceAsStream("/kafka/kafka-version.properties"));
        System.out.println(build.getProperty("version"));
    }

    private static void create(String bootstrap, List<String> topics) throws Exception {
        try (var admin = Admin.create(Map.of("bootstrap.servers", bootstrap))) {
            admin.createTopics(topics.stream().map(topic -> new NewTopic(topic, 3, (short) 1)).toList()).all().get();
        }
    }

    private static void list(String bootstrap) throws Exception {
        try (var admin = Admin.create(Map.of("bootstrap.servers", bootstrap))) {
            admin.listTopics().names().get().forEach(System.out::println);
        }
    }

    private static void produce(String bootstrap) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "compression.type", "gzip");
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            List<Future<?>> sent = new ArrayList<>();
            for (String line : INPUT.lines().toList()) {
                String[] words = line.split(" ");
                sent.add(producer.send(new ProducerRecord<>(words[0], Integer.valueOf(words[1]), words[2], words[3])));
            }
            for (var result : sent) {
                result.get();
            }
        }
    }

    private static void consume(String bootstrap, String group, List<String> topics) {
        var endOfInput = CompletableFuture.supplyAsync(() -> INPUT.lines().count(), task -> {
            var reader = new Thread(task);
            reader.setDaemon(true);
            reader.start();
        });
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", bootstrap,
                "group.id", group,
                "group.protocol", System.getenv("GROUP_PROTOCOL"),
                "auto.offset.reset", "earliest",
                "auto.commit.interval.ms", 200);
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(topics);
            while (!endOfInput.isDone()) {
                for (var r : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(r.topic() + " " + r.partition() + " " + r.offset() + " " + r.key() + " " + r.value());
                }
            }
        }
    }
}
