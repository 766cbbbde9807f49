import java.util.List;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.RemoveMembersFromConsumerGroupOptions;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.errors.FencedInstanceIdException;
import org.apache.kafka.common.errors.GroupAuthorizationException;
import org.apache.kafka.common.errors.GroupIdNotFoundException;
import org.apache.kafka.common.errors.GroupNotEmptyException;
import org.apache.kafka.common.errors.GroupSubscribedToTopicException;
import org.apache.kafka.common.errors.UnknownMemberIdException;

/**
 * Checks classic groups whose home is london. It prints "ok NAME" after each check, and
 * ends with an exception at the first that fails.
 *
 * <p>Usage: ClassicGroupChecks WEAVER LONDON TOKYO ORDERS_ON_LONDON PAYMENTS_ON_TOKYO GROUP_PREFIX
 */
public final class ClassicGroupChecks extends GroupChecks {
    public static void main(String[] args) throws Exception {
        connect("classic", args);
        offsetsCarryOver(args[5] + "-moving");
        System.out.println("ok carry over");
        zombiesChangeNothing(args[5] + "-zombie");
        System.out.println("ok zombies");
        liveGroupsResistAdmins(args[5] + "-live");
        System.out.println("ok admin");
        splitsAreRefused(args[5] + "-split");
        System.out.println("ok splits");
    }

    private static void zombiesChangeNothing(String group) throws Exception {
        for (var partitions : List.of(weaver.partitions(), List.of(PAYMENTS))) {
            try (var expelled = member(weaver, group)) {
                expelled.commitSync(offsets(2, weaver.partitions()));
                weaver.admin().removeMembersFromConsumerGroup(group, new RemoveMembersFromConsumerGroupOptions()).all().get();
                expectFailure(CommitFailedException.class, () -> commit(expelled, offsets(9, partitions)));
            }
            expectStored(group, 2);
        }
        try (var replaced = member(weaver, group, "group.instance.id", "static");
                var successor = member(weaver, group, "group.instance.id", "static")) {
            expect(replaced.groupMetadata().generationId(), successor.groupMetadata().generationId());
            expectFailure(FencedInstanceIdException.class, () -> commit(replaced, offsets(9, List.of(PAYMENTS))));
            expectStored(group, 2);
            successor.commitSync(offsets(4, weaver.partitions()));
            expectStored(group, 4);
        }
    }

    private static void liveGroupsResistAdmins(String group) throws Exception {
        Admin admin = weaver.admin();
        try (var consumer = member(weaver, group)) {
            consumer.commitSync(offsets(5, weaver.partitions()));
            for (var partitions : List.of(weaver.partitions(), List.of(ORDERS), List.of(PAYMENTS))) {
                expectFailure(UnknownMemberIdException.class, () -> admin.alterConsumerGroupOffsets(group, offsets(0, partitions)).all().get());
                expectFailure(GroupSubscribedToTopicException.class, () -> admin.deleteConsumerGroupOffsets(group, Set.copyOf(partitions)).all().get());
            }
            expectFailure(GroupNotEmptyException.class, () -> admin.deleteConsumerGroups(List.of(group)).all().get());
            expectStored(group, 5);

            var described = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
            expect(Set.copyOf(weaver.partitions()), described.members().iterator().next().assignment().topicPartitions());
            expect(1L, timesListed(group, GroupState.STABLE));
            expect(0L, timesListed(group, GroupState.EMPTY));
        }
        admin.alterConsumerGroupOffsets(group, offsets(1, weaver.partitions())).all().get();
        expectStored(group, 1);
        admin.deleteConsumerGroups(List.of(group)).all().get();
        for (Site site : List.of(weaver, london, tokyo)) {
            expectFailure(GroupIdNotFoundException.class, () -> site.admin().describeConsumerGroups(List.of(group)).all().get());
        }
    }

    @SuppressWarnings("try")
    private static void splitsAreRefused(String group) throws Exception {
        for (Site direct : List.of(tokyo, london)) {
            for (String protocol : List.of("classic", "consumer")) {
                try (var first = member(direct, group, "group.protocol", protocol)) {
                    expectFailure(GroupAuthorizationException.class, () -> member(weaver, group));
                }
            }
        }
        try (var first = member(weaver, group);
                var intruder = member(tokyo, group)) {
            expectFailure(GroupAuthorizationException.class, () -> commit(first, offsets(9, List.of(PAYMENTS))));
        }
    }
}
