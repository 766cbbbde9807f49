import java.time.Duration;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Runs a member of a share group until its input closes, and prints "TOPIC VALUE;" for each record.
 *
 * <p>Usage: ShareMember TOPIC,TOPIC... bootstrap.servers=ADDRESS group.id=ID [SETTING=VALUE]...
 */
public final class ShareMember {
    public static void main(String[] args) {
        var end = Programs.endOfInput();
        try (var consumer = new KafkaShareConsumer<>(Programs.settings(args), new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[0].split(",")));
            while (!end.isDone()) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> System.out.println(record.topic() + " " + record.value() + ";"));
            }
        }
    }
}
