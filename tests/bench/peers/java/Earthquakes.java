import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.util.ToolRunner;

/** Counts earthquakes per day in a ComCat file. */
public class Earthquakes {
  private static final int TIME_INDEX = 0;
  private static final int TYPE_INDEX = 14;

  public static class DateMapper extends Mapper<Object, Text, Text, IntWritable> {
    private final IntWritable one = new IntWritable(1);
    private final Text date = new Text();

    @Override
    protected void map(Object offset, Text line, Context context)
        throws IOException, InterruptedException {
      List<String> row = splitFields(line.toString());
      if (row.get(TYPE_INDEX).equals("earthquake")) {
        date.set(row.get(TIME_INDEX).substring(0, "YYYY-MM-DD".length()));
        context.write(date, one);
      }
    }
  }

  /** Returns the fields of a CSV line, without unquoting them. */
  static List<String> splitFields(String line) {
    List<String> fields = new ArrayList<>();
    boolean inQuotes = false;
    int start = 0;
    for (int index = 0; index < line.length(); index++) {
      char character = line.charAt(index);
      if (character == '"') {
        inQuotes = !inQuotes;
      } else if (character == ',' && !inQuotes) {
        fields.add(line.substring(start, index));
        start = index + 1;
      }
    }
    fields.add(line.substring(start));
    return fields;
  }

  public static void main(String[] args) throws Exception {
    JobDriver driver = new JobDriver(DateMapper.class, IntSumReducer.class, IntWritable.class);
    System.exit(ToolRunner.run(driver, args));
  }
}
