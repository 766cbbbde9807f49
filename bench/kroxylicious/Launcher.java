import io.kroxylicious.proxy.KafkaProxy;
import io.kroxylicious.proxy.config.ConfigParser;
import io.kroxylicious.proxy.internal.config.Features;

/** Runs Kroxylicious from its runtime library. The one argument is the text of its config. */
public class Launcher {
    public static void main(String[] args) {
        ConfigParser parser = new ConfigParser();
        new KafkaProxy(parser, parser.parseConfiguration(args[0]), Features.defaultFeatures()).startup().block();
    }
}
