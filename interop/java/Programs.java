import java.io.IOException;
import java.io.OutputStream;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;

/** What the test programs have in common. */
final class Programs {
    private Programs() {}

    /** Returns client settings from the arguments of the form key=value. */
    static Properties settings(String[] args) {
        Properties settings = new Properties();
        for (String arg : args) {
            String[] pair = arg.split("=", 2);
            if (pair.length == 2) {
                settings.put(pair[0], pair[1]);
            }
        }
        return settings;
    }

    /** Completes when standard input closes, which is how a test asks a program to wind up. */
    static CompletableFuture<Void> endOfInput() {
        CompletableFuture<Void> end = new CompletableFuture<>();
        Thread reader = new Thread(() -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
                end.complete(null);
            } catch (IOException e) {
                end.completeExceptionally(e);
            }
        });
        reader.setDaemon(true);
        reader.start();
        return end;
    }
}
