import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.GroupAuthorizationException;
import org.apache.kafka.common.errors.InvalidProducerEpochException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Takes one producer through commits, aborts, refused steps onto another cluster, and fencing. The
 * topics "in" and "out" and most groups are on its cluster; the topic "far" and the group
 * "far-readers" are not. Any step that goes otherwise ends it with status 1.
 *
 * <p>Usage: Transactions bootstrap.servers=ADDRESS transactional.id=ID
 */
public final class Transactions {
    private final KafkaProducer<String, String> producer;

    private Transactions(Properties settings) {
        producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        producer.initTransactions();
    }

    public static void main(String[] args) throws Exception {
        Properties settings = Programs.settings(args);
        var first = new Transactions(settings);
        first.commitAndAbort();
        first.writeElsewhere();
        first.commitOffsets(groupNamed("readers", settings), groupNamed("far-readers", settings));
        first.commitAsMembers("classic", settings);
        first.commitAsMembers("consumer", settings);

        first.begin("zombie");
        var second = new Transactions(settings);
        mustFail(first::end, ProducerFencedException.class, InvalidProducerEpochException.class);
        second.commit("successor");
        second.producer.close();
    }

    private void commitAndAbort() throws Exception {
        commit("first");
        commit("second");
        begin("aborted");
        producer.abortTransaction();
    }

    private void writeElsewhere() throws Exception {
        producer.beginTransaction();
        mustFail(() -> write("far", "alone"), PolicyViolationException.class);
        producer.abortTransaction();
        commit("after a refused first write");

        begin("beside a refused write");
        mustFail(() -> write("far", "later"), PolicyViolationException.class);
        mustFail(this::end, PolicyViolationException.class);
        producer.abortTransaction();
        commit("after a refused later write");
    }

    private void commitOffsets(ConsumerGroupMetadata near, ConsumerGroupMetadata far) throws Exception {
        producer.beginTransaction();
        sendOffset("in", 1, near);
        end();

        producer.beginTransaction();
        sendOffset("in", 2, near);
        producer.abortTransaction();

        producer.beginTransaction();
        mustFail(() -> sendOffset("far", 3, near), GroupAuthorizationException.class);
        producer.abortTransaction();

        begin("beside refused offsets");
        mustFail(() -> sendOffset("in", 4, far), GroupAuthorizationException.class);
        producer.abortTransaction();
        commit("after refused offsets");
    }

    /** The group has the name of its protocol. */
    private void commitAsMembers(String protocol, Properties settings) throws Exception {
        ConsumerGroupMetadata departed;
        try (var member = consumer(protocol, protocol, settings)) {
            departed = join(member, "in");
            producer.beginTransaction();
            sendOffset("in", 5, departed);
            end();
        }
        try (var member = consumer(protocol, protocol, settings)) {
            join(member, "in");
            producer.beginTransaction();
            mustFail(() -> sendOffset("in", 6, departed), CommitFailedException.class);
            producer.abortTransaction();

            if (protocol.equals("consumer")) {
                ConsumerGroupMetadata spanning = join(member, "in", "far");
                producer.beginTransaction();
                mustFail(() -> sendOffset("in", 7, spanning), GroupAuthorizationException.class);
                producer.abortTransaction();
            }
        }
    }

    private static ConsumerGroupMetadata join(KafkaConsumer<?, ?> member, String... topics) {
        member.subscribe(List.of(topics));
        while (member.assignment().size() < topics.length) {
            member.poll(Duration.ofMillis(50));
        }
        return member.groupMetadata();
    }

    private void commit(String value) throws Exception {
        begin(value);
        end();
    }

    private void begin(String value) throws Exception {
        producer.beginTransaction();
        write("out", value);
    }

    private Void end() {
        producer.commitTransaction();
        return null;
    }

    private Object write(String topic, String value) throws Exception {
        return producer.send(new ProducerRecord<>(topic, 0, null, value)).get();
    }

    private Void sendOffset(String topic, long offset, ConsumerGroupMetadata group) {
        producer.sendOffsetsToTransaction(Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(offset)), group);
        return null;
    }

    private static ConsumerGroupMetadata groupNamed(String group, Properties settings) {
        try (var consumer = consumer(group, "classic", settings)) {
            return consumer.groupMetadata();
        }
    }

    private static KafkaConsumer<String, String> consumer(String group, String protocol, Properties settings) {
        Map<String, Object> own = Map.of(
                "bootstrap.servers", settings.get("bootstrap.servers"),
                "group.id", group,
                "group.protocol", protocol,
                "enable.auto.commit", false);
        return new KafkaConsumer<>(own, new StringDeserializer(), new StringDeserializer());
    }

    private static void mustFail(Callable<?> step, Class<?>... causes) throws Exception {
        try {
            step.call();
        } catch (Exception failure) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                for (Class<?> wanted : causes) {
                    if (wanted.isInstance(cause)) {
                        return;
                    }
                }
            }
            throw failure;
        }
        throw new AssertionError("a step succeeded, but should have thrown " + causes[0].getSimpleName());
    }
}
