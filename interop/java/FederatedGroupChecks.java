import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ListShareGroupOffsetsSpec;
import org.apache.kafka.clients.admin.RemoveMembersFromConsumerGroupOptions;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.GroupType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.GroupAuthorizationException;
import org.apache.kafka.common.errors.GroupNotEmptyException;
import org.apache.kafka.common.errors.GroupSubscribedToTopicException;
import org.apache.kafka.common.errors.UnknownMemberIdException;
import org.apache.kafka.common.errors.UnreleasedInstanceIdException;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Checks KIP-848 and share groups whose home is london. It prints "ok NAME" after each check, and
 * ends with an exception at the first that fails.
 *
 * <p>Usage: FederatedGroupChecks WEAVER LONDON TOKYO ORDERS_ON_LONDON PAYMENTS_ON_TOKYO GROUP_PREFIX
 */
public final class FederatedGroupChecks extends GroupChecks {
    private static final Set<TopicPartition> BOTH = Set.of(ORDERS, PAYMENTS);

    public static void main(String[] args) throws Exception {
        connect("consumer", args);
        offsetsCarryOver(args[5] + "-moving");
        System.out.println("ok carry over");
        liveGroupsResistAdmins(args[5] + "-live");
        System.out.println("ok admin");
        subscriptionsChange(args[5] + "-changing");
        System.out.println("ok subscriptions");
        staticMembersReturn(args[5] + "-static");
        System.out.println("ok static");
        protocolsDoNotMix(args[5] + "-mixed");
        System.out.println("ok mixing");
        shareOffsetsAreManaged(args[5] + "-share");
        System.out.println("ok share");
    }

    private static void liveGroupsResistAdmins(String group) throws Exception {
        var admin = weaver.admin();
        try (var consumer = member(weaver, group)) {
            consumer.commitSync(offsets(2, weaver.partitions()));
            expectFailure(UnknownMemberIdException.class, () -> admin.alterConsumerGroupOffsets(group, offsets(9, weaver.partitions())).all().get());
            expectFailure(UnknownMemberIdException.class, () -> admin.alterConsumerGroupOffsets(group, offsets(9, List.of(PAYMENTS))).all().get());
            expectFailure(GroupSubscribedToTopicException.class, () -> admin.deleteConsumerGroupOffsets(group, Set.of(PAYMENTS)).all().get());
            expectFailure(GroupNotEmptyException.class, () -> admin.deleteConsumerGroups(List.of(group)).all().get());
            expectStored(group, 2);

            var described = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
            expect(GroupType.CONSUMER, described.type());
            expect(List.of(BOTH), described.members().stream().map(m -> m.assignment().topicPartitions()).toList());
            expect(1L, timesListed(group, GroupState.STABLE));
        }
        admin.alterConsumerGroupOffsets(group, offsets(9, weaver.partitions())).all().get();
        expectStored(group, 9);
    }

    private static void subscriptionsChange(String group) throws Exception {
        try (var consumer = member(weaver, group)) {
            consumer.subscribe(List.of("payments"));
            pollUntil(consumer, () -> consumer.assignment().equals(Set.of(PAYMENTS)) && members(london, group) == 0);
            consumer.commitSync(offsets(4, List.of(PAYMENTS)));
            consumer.subscribe(List.of("orders", "payments"));
            pollUntil(consumer, () -> consumer.assignment().equals(BOTH));
            consumer.commitSync(offsets(4, List.of(ORDERS)));
            expectStored(group, 4);

            // This fits every topic of both clusters, and the map shows two.
            consumer.unsubscribe();
            consumer.subscribe(new SubscriptionPattern(".*"));
            expect(Map.of("orders", 4L, "payments", 4L), firstOffsetsReadOfBoth(consumer));
            expect(BOTH, consumer.assignment());
        }
    }

    private static void staticMembersReturn(String group) throws Exception {
        member(weaver, group, "group.instance.id", "one").close();
        expect(1, members(tokyo, group));
        try (var consumer = member(weaver, group, "group.instance.id", "one")) {
            expectFailure(UnreleasedInstanceIdException.class, () -> member(weaver, group, "group.instance.id", "one"));
            consumer.commitSync(offsets(5, weaver.partitions()));
            expectStored(group, 5);
        }
        weaver.admin().removeMembersFromConsumerGroup(group, new RemoveMembersFromConsumerGroupOptions()).all().get();
        expect(List.of(0, 0), List.of(members(london, group), members(tokyo, group)));
    }

    private static void protocolsDoNotMix(String group) throws Exception {
        try (var classic = member(weaver, group, "group.protocol", "classic")) {
            expectFailure(GroupAuthorizationException.class, () -> member(weaver, group));
            classic.commitSync(offsets(1, weaver.partitions()));
        }
        try (var consumer = member(weaver, group)) {
            expectFailure(GroupAuthorizationException.class, () -> member(weaver, group, "group.protocol", "classic"));
            expect(Map.of("orders", 1L, "payments", 1L), firstOffsetsRead(consumer));
        }
        try (var classic = member(weaver, group, "group.protocol", "classic")) {
            classic.commitSync(offsets(6, weaver.partitions()));
            expect(GroupType.CLASSIC, weaver.admin().describeConsumerGroups(List.of(group)).all().get().get(group).type());
        }
        expectStored(group, 6);
    }

    private static void shareOffsetsAreManaged(String group) throws Exception {
        var admin = weaver.admin();
        var earliest = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
        admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, group), List.of(earliest))).all().get();
        try (var consumer = shareMember(group)) {
            expect(values(0), readShared(consumer, 20));
            var described = admin.describeShareGroups(List.of(group)).all().get().get(group);
            expect(List.of(BOTH), described.members().stream().map(m -> m.assignment().topicPartitions()).toList());
            expectFailure(GroupNotEmptyException.class, () -> admin.alterShareGroupOffsets(group, Map.of(PAYMENTS, 0L)).all().get());
            expectFailure(GroupNotEmptyException.class, () -> admin.deleteShareGroupOffsets(group, Set.of("payments")).all().get());
        }
        admin.alterShareGroupOffsets(group, Map.of(ORDERS, 7L, PAYMENTS, 7L)).all().get();
        expect(Map.of(ORDERS, 7L, PAYMENTS, 7L), startOffsets(group));
        try (var consumer = shareMember(group)) {
            expect(values(7), readShared(consumer, 6));
        }
        admin.deleteShareGroupOffsets(group, Set.of("payments")).all().get();
        expect(Set.of(ORDERS), startOffsets(group).keySet());
    }

    private static KafkaShareConsumer<String, String> shareMember(String group) {
        Map<String, Object> config = Map.of("bootstrap.servers", weaver.address(), "group.id", group);
        var consumer = new KafkaShareConsumer<>(config, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of("orders", "payments"));
        return consumer;
    }

    private static Set<String> readShared(KafkaShareConsumer<String, String> consumer, int count) {
        var read = new TreeSet<String>();
        while (read.size() < count) {
            consumer.poll(Duration.ofMillis(100)).forEach(record -> read.add(record.value()));
        }
        consumer.commitSync().forEach((partition, error) -> expect(false, error.isPresent()));
        return read;
    }

    private static Set<String> values(int from) {
        var values = new TreeSet<String>();
        for (int i = from; i < 10; i++) {
            values.addAll(List.of("orders" + i, "payments" + i));
        }
        return values;
    }

    private static Map<TopicPartition, Long> startOffsets(String group) throws Exception {
        var offsets = new HashMap<TopicPartition, Long>();
        weaver.admin().listShareGroupOffsets(Map.of(group, new ListShareGroupOffsetsSpec())).all().get().get(group)
            .forEach((partition, info) -> offsets.put(partition, info.startOffset()));
        return offsets;
    }

    private static Map<String, Long> firstOffsetsReadOfBoth(KafkaConsumer<String, String> consumer) {
        var first = new HashMap<String, Long>();
        while (first.size() < BOTH.size()) {
            consumer.poll(Duration.ofMillis(100)).forEach(record -> first.putIfAbsent(record.topic(), record.offset()));
        }
        return first;
    }

    private static int members(Site at, String group) throws Exception {
        return at.admin().describeConsumerGroups(List.of(group)).all().get().get(group).members().size();
    }

    private static void pollUntil(KafkaConsumer<String, String> consumer, Callable<Boolean> done) throws Exception {
        while (!done.call()) {
            consumer.poll(Duration.ofMillis(50));
        }
    }
}
