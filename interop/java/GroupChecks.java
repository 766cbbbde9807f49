import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListGroupsOptions;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * What the checks of groups have in common. Through weaver, "orders" is on london and "payments" on
 * tokyo, both renamed. Each has one partition, with ten records.
 */
abstract class GroupChecks {
    static final TopicPartition ORDERS = new TopicPartition("orders", 0);
    static final TopicPartition PAYMENTS = new TopicPartition("payments", 0);

    record Site(String address, Admin admin, List<TopicPartition> partitions) {
        Site(String address, TopicPartition... partitions) {
            this(address, Admin.create(Map.of("bootstrap.servers", address)), List.of(partitions));
        }
    }

    static Site weaver, london, tokyo;

    private static String protocol;

    static void connect(String groupProtocol, String[] args) {
        protocol = groupProtocol;
        weaver = new Site(args[0], ORDERS, PAYMENTS);
        london = new Site(args[1], new TopicPartition(args[3], 0));
        tokyo = new Site(args[2], new TopicPartition(args[4], 0));
    }

    static void offsetsCarryOver(String group) throws Exception {
        for (Site direct : List.of(london, tokyo)) {
            try (var consumer = member(direct, group)) {
                consumer.commitSync(offsets(3, direct.partitions));
            }
        }
        try (var consumer = member(weaver, group)) {
            expect(Map.of("orders", 3L, "payments", 3L), firstOffsetsRead(consumer));
            consumer.commitSync(offsets(7, weaver.partitions));
        }
        for (Site direct : List.of(london, tokyo)) {
            try (var consumer = member(direct, group)) {
                expect(Map.of(direct.partitions.get(0).topic(), 7L), firstOffsetsRead(consumer));
            }
        }
    }

    /** Returns a member that owns all of a site's partitions, and has read nothing. */
    static KafkaConsumer<String, String> member(Site at, String group, String... settings) {
        var config = new HashMap<String, Object>(Map.of("bootstrap.servers", at.address(), "group.id", group, "group.protocol", protocol, "enable.auto.commit", "false"));
        for (int i = 0; i < settings.length; i += 2) {
            config.put(settings[i], settings[i + 1]);
        }
        var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(at.partitions.stream().map(TopicPartition::topic).toList());
        while (!consumer.assignment().containsAll(at.partitions)) {
            var records = consumer.poll(Duration.ofMillis(20));
            records.partitions().forEach(p -> consumer.seek(p, records.records(p).get(0).offset()));
        }
        return consumer;
    }

    static Map<String, Long> firstOffsetsRead(KafkaConsumer<String, String> consumer) {
        var first = new TreeMap<String, Long>();
        while (first.size() < consumer.subscription().size()) {
            consumer.poll(Duration.ofMillis(100)).forEach(record -> first.putIfAbsent(record.topic(), record.offset()));
        }
        return first;
    }

    static Map<TopicPartition, OffsetAndMetadata> offsets(long offset, List<TopicPartition> partitions) {
        var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
        partitions.forEach(p -> offsets.put(p, new OffsetAndMetadata(offset)));
        return offsets;
    }

    static Void commit(KafkaConsumer<String, String> consumer, Map<TopicPartition, OffsetAndMetadata> offsets) {
        consumer.commitSync(offsets);
        return null;
    }

    static long timesListed(String group, GroupState state) throws Exception {
        var listed = weaver.admin.listGroups(new ListGroupsOptions().inGroupStates(Set.of(state))).all().get();
        return listed.stream().filter(g -> g.groupId().equals(group)).count();
    }

    /** Each site must hold this offset for its own partitions, and no other. */
    static void expectStored(String group, long offset) throws Exception {
        for (Site site : List.of(weaver, london, tokyo)) {
            expect(offsets(offset, site.partitions), site.admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get());
        }
    }

    static void expect(Object want, Object got) {
        if (!want.equals(got)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static void expectFailure(Class<? extends Exception> want, Callable<?> action) {
        try {
            action.call();
        } catch (Exception e) {
            if (want.isInstance(e instanceof ExecutionException ? e.getCause() : e)) {
                return;
            }
            throw new AssertionError("want " + want.getSimpleName(), e);
        }
        throw new AssertionError("it succeeded, want " + want.getSimpleName());
    }
}
