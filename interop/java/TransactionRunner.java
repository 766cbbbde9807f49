import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Runs one transaction for each input line of the form "VALUE TOPIC:PARTITION...". It writes VALUE
 * to each partition in turn, ignores write errors, and attempts the commit.
 *
 * <p>Usage: TransactionRunner bootstrap.servers=ADDRESS transactional.id=ID [SETTING=VALUE]...
 *
 * <p>It prints one line for each: "committed", "aborted ERROR", or "fatal ERROR" if the producer
 * could not abort and is replaced.
 */
public final class TransactionRunner {
    private final Properties settings;
    private KafkaProducer<String, String> producer;

    private TransactionRunner(Properties settings) {
        this.settings = settings;
    }

    public static void main(String[] args) throws Exception {
        var runner = new TransactionRunner(Programs.settings(args));
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(runner.runTransaction(line.split(" ")).replace('\n', ' '));
        }
    }

    private String runTransaction(String[] words) {
        try {
            if (producer == null) {
                producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
                producer.initTransactions();
            }
            producer.beginTransaction();
            for (int i = 1; i < words.length; i++) {
                String[] target = words[i].split(":");
                producer.send(new ProducerRecord<>(target[0], Integer.valueOf(target[1]), null, words[0]));
                producer.flush();
            }
            producer.commitTransaction();
            return "committed";
        } catch (KafkaException | IllegalStateException error) {
            return abortTransaction() + " " + error + ": " + error.getCause();
        }
    }

    private String abortTransaction() {
        try {
            producer.abortTransaction();
            return "aborted";
        } catch (KafkaException | IllegalStateException error) {
            producer.close(Duration.ZERO);
            producer = null;
            return "fatal";
        }
    }
}
