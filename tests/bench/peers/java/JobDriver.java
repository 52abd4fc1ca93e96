import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;

/** Runs a job whose reducer is also its combiner. Arguments: [-D KEY=VALUE]... INPUT OUTPUT. */
@SuppressWarnings("rawtypes")
public class JobDriver extends Configured implements Tool {
  private final Class<? extends Mapper> mapperClass;
  private final Class<? extends Reducer> reducerClass;
  private final Class<?> valueClass;

  JobDriver(
      Class<? extends Mapper> mapperClass,
      Class<? extends Reducer> reducerClass,
      Class<?> valueClass) {
    this.mapperClass = mapperClass;
    this.reducerClass = reducerClass;
    this.valueClass = valueClass;
  }

  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf(), mapperClass.getEnclosingClass().getName());
    job.setJarByClass(mapperClass);
    job.setMapperClass(mapperClass);
    job.setCombinerClass(reducerClass);
    job.setReducerClass(reducerClass);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(valueClass);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    return job.waitForCompletion(true) ? 0 : 1;
  }
}
