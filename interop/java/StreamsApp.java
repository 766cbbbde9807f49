import java.util.Properties;
import java.util.TreeSet;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/**
 * Runs a Kafka Streams application that writes to the topic "out", until its input closes. "join"
 * joins the tables "left" and "right" by key. "count" counts the values of "in", through a
 * repartition topic, and writes every count. A thread that fails ends it with status 1.
 *
 * <p>Usage: StreamsApp join|count bootstrap.servers=ADDRESS application.id=ID [SETTING=VALUE]...
 *
 * <p>At the end it prints "serves TOPICS": those whose partitions interactive queries would find.
 */
public final class StreamsApp {
    public static void main(String[] args) throws Exception {
        var builder = new StreamsBuilder();
        if (args[0].equals("join")) {
            builder.<String, String>table("left")
                    .join(builder.<String, String>table("right"), (left, right) -> left + "+" + right)
                    .toStream()
                    .to("out");
        } else {
            builder.<String, String>stream("in")
                    .groupBy((key, value) -> value)
                    .count()
                    .toStream()
                    .mapValues(count -> Long.toString(count))
                    .to("out");
        }

        Properties settings = Programs.settings(args);
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DSL_STORE_SUPPLIERS_CLASS_CONFIG, BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
        settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
        settings.put(StreamsConfig.APPLICATION_SERVER_CONFIG, "queries.invalid:1");

        try (var streams = new KafkaStreams(builder.build(), settings)) {
            streams.setUncaughtExceptionHandler(failure -> {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
                return null;
            });
            streams.start();
            Programs.endOfInput().get();

            var served = new TreeSet<String>();
            streams.metadataForAllStreamsClients().forEach(instance -> instance.topicPartitions().forEach(p -> served.add(p.topic())));
            System.out.println("serves " + served);
        }
    }
}
