import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Runs members of one consumer group, a thread each. It obeys the lines "start NAME" and
 * "stop NAME" until its input closes. Any exception in a member ends it with status 1.
 *
 * <p>Usage: GroupMembers TOPIC,TOPIC... bootstrap.servers=ADDRESS group.id=ID [SETTING=VALUE]...
 *
 * <p>It prints, in the order in which they happen, "NAME gained TOPIC:PARTITION...",
 * "NAME released TOPIC:PARTITION..." and "NAME read TOPIC:PARTITION OFFSET".
 */
public final class GroupMembers {
    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Map<String, Member> members = new HashMap<>();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("start")) {
                members.put(words[1], new Member(words[1], List.of(args[0].split(",")), Programs.settings(args)));
                members.get(words[1]).start();
            } else {
                members.get(words[1]).stopping = true;
            }
        }
        members.values().forEach(member -> member.stopping = true);
    }

    private static final class Member extends Thread implements ConsumerRebalanceListener {
        private final List<String> topics;
        private final Properties settings;
        volatile boolean stopping;

        Member(String name, List<String> topics, Properties settings) {
            super(name);
            this.topics = topics;
            this.settings = settings;
        }

        @Override
        public void run() {
            try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(topics, this);
                while (!stopping) {
                    for (var record : consumer.poll(Duration.ofMillis(100))) {
                        report("read " + record.topic() + ":" + record.partition() + " " + record.offset());
                    }
                }
            }
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            report("gained" + names(partitions));
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            report("released" + names(partitions));
        }

        private void report(String event) {
            System.out.println(getName() + " " + event);
        }

        private static String names(Collection<TopicPartition> partitions) {
            return partitions.stream().map(p -> " " + p.topic() + ":" + p.partition()).collect(Collectors.joining());
        }
    }
}
